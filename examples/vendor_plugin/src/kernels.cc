// The kernels of the `example` device. Every other op, `sin` for one, falls back to the CPU.
// Integers wrap on overflow, which the Makefile asks for with -fwrapv.

#include <cmath>
#include <functional>
#include <type_traits>

#include "elementwise.h"

namespace example {

template <typename T>
T Magnitude(T x) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::fabs(x);
  } else {
    return x < 0 ? -x : x;
  }
}

// C's remainder, which takes the dividend's sign.
template <typename T>
T TruncatedRemainder(T x, T y) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::fmod(x, y);
  } else {
    return y == 0 || y == -1 ? 0 : x % y;  // The processor traps on 0, and on the minimum over -1.
  }
}

// Python's remainder, which takes the divisor's sign.
template <typename T>
T FlooredRemainder(T x, T y) {
  const T rest = TruncatedRemainder(x, y);
  if (rest == 0) return static_cast<T>(std::copysign(0.0, y));
  return (rest < 0) != (y < 0) ? rest + y : rest;
}

template <typename T>
void Abs(const phi::Context& context, const phi::DenseTensor& x, phi::DenseTensor* out) {
  Unary<T>(context, x, out, Magnitude<T>);
}

template <typename T>
void Add(const phi::Context& context, const phi::DenseTensor& x, const phi::DenseTensor& y,
         phi::DenseTensor* out) {
  Binary<T>(context, x, y, out, std::plus<T>());
}

template <typename T>
void Subtract(const phi::Context& context, const phi::DenseTensor& x, const phi::DenseTensor& y,
              phi::DenseTensor* out) {
  Binary<T>(context, x, y, out, std::minus<T>());
}

template <typename T>
void Multiply(const phi::Context& context, const phi::DenseTensor& x, const phi::DenseTensor& y,
              phi::DenseTensor* out) {
  Binary<T>(context, x, y, out, std::multiplies<T>());
}

template <typename T>
void Remainder(const phi::Context& context, const phi::DenseTensor& x, const phi::DenseTensor& y,
               phi::DenseTensor* out) {
  Binary<T>(context, x, y, out, FlooredRemainder<T>);
}

}  // namespace example

PD_BUILD_PHI_KERNEL(abs, example, ALL_LAYOUT, example::Abs, float, double, int32_t, int64_t) {}
PD_BUILD_PHI_KERNEL(add, example, ALL_LAYOUT, example::Add, float, double, int32_t, int64_t) {}
PD_BUILD_PHI_KERNEL(subtract, example, ALL_LAYOUT, example::Subtract,
                    float, double, int32_t, int64_t) {}
PD_BUILD_PHI_KERNEL(multiply, example, ALL_LAYOUT, example::Multiply,
                    float, double, int32_t, int64_t) {}
PD_BUILD_PHI_KERNEL(remainder, example, ALL_LAYOUT, example::Remainder,
                    float, double, int32_t, int64_t) {}
