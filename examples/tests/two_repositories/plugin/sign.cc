#include "framework/arithmetic.h"

template float framework::WithSignOf(float, float);
template double framework::WithSignOf(double, double);
template int framework::WithSignOf(int, int);
template long framework::WithSignOf(long, long);
