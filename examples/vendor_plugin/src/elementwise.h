// The loops that every elementwise kernel shares.

#pragma once

#include <cstdint>
#include <vector>

#include "paddle/phi/capi/all.h"

namespace example {

// How far `input` moves for one step along each axis of the output: 0 where it is broadcast.
inline std::vector<int64_t> BroadcastSteps(const phi::DenseTensor& input, size_t rank) {
  const std::vector<int64_t> shape = input.dims();
  std::vector<int64_t> steps(rank, 0);
  int64_t step = 1;
  for (size_t back = 1; back <= shape.size(); ++back) {
    const int64_t size = shape[shape.size() - back];
    if (size != 1) steps[rank - back] = step;
    step *= size;
  }
  return steps;
}

template <typename T, typename Function>
void Unary(const phi::Context& context, const phi::DenseTensor& x, phi::DenseTensor* out,
           Function function) {
  T* result = context.Alloc<T>(out);
  const int64_t count = out->numel();
  if (count == 0) return;
  const T* values = x.data<T>();
  for (int64_t i = 0; i < count; ++i) result[i] = function(values[i]);
}

// Paddle has already given `out` the broadcast shape.
template <typename T, typename Function>
void Binary(const phi::Context& context, const phi::DenseTensor& x, const phi::DenseTensor& y,
            phi::DenseTensor* out, Function function) {
  T* result = context.Alloc<T>(out);
  const int64_t count = out->numel();
  if (count == 0) return;

  const std::vector<int64_t> shape = out->dims();
  const std::vector<int64_t> x_steps = BroadcastSteps(x, shape.size());
  const std::vector<int64_t> y_steps = BroadcastSteps(y, shape.size());
  std::vector<int64_t> index(shape.size(), 0);
  const T* left = x.data<T>();
  const T* right = y.data<T>();
  int64_t at_x = 0, at_y = 0;
  for (int64_t i = 0; i < count; ++i) {
    result[i] = function(left[at_x], right[at_y]);
    for (size_t axis = shape.size(); axis-- > 0;) {
      at_x += x_steps[axis];
      at_y += y_steps[axis];
      if (++index[axis] < shape[axis]) break;
      at_x -= x_steps[axis] * shape[axis];
      at_y -= y_steps[axis] * shape[axis];
      index[axis] = 0;
    }
  }
}

}  // namespace example
