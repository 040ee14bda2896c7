// Kernels that move elements. Paddle takes `transpose` and `slice` as views where it can, and then
// calls the two copies to read or write through them.

#include <algorithm>

#include "paddle/phi/capi/all.h"

namespace example {

using Sizes = std::vector<int64_t>;

Sizes DenseStrides(const Sizes& shape) {
  Sizes strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis-- > 1;) strides[axis - 1] = strides[axis] * shape[axis];
  return strides;
}

// The place of the element that is `number`-th in row-major order.
int64_t Locate(int64_t number, const Sizes& shape, const Sizes& strides) {
  int64_t place = 0;
  for (size_t axis = shape.size(); axis-- > 0; number /= shape[axis]) {
    place += number % shape[axis] * strides[axis];
  }
  return place;
}

template <typename T>
void Gather(const phi::Context& context, const phi::DenseTensor& x, int64_t start,
            const Sizes& shape, const Sizes& strides, phi::DenseTensor* out) {
  T* result = context.Alloc<T>(out);
  const int64_t count = out->numel();
  if (count == 0) return;
  const T* values = x.data<T>() + start;
  for (int64_t i = 0; i < count; ++i) result[i] = values[Locate(i, shape, strides)];
}

template <typename T>
void Contiguous(const phi::Context& context, const phi::DenseTensor& x, phi::DenseTensor* out) {
  out->Resize(x.dims());
  out->set_strides(DenseStrides(x.dims()));
  out->set_offset(0);
  Gather<T>(context, x, 0, x.dims(), x.strides(), out);
}

template <typename T>
void StridedCopy(const phi::Context&, const phi::DenseTensor& x, const Sizes& shape,
                 const Sizes& strides, int64_t offset, phi::DenseTensor* out) {
  out->Resize(shape);
  out->set_strides(strides);
  out->set_offset(offset);
  const int64_t count = out->numel();
  if (count == 0) return;
  const Sizes from = x.strides();
  T* target = out->data<T>();
  const T* values = x.data<T>();
  for (int64_t i = 0; i < count; ++i) {
    target[Locate(i, shape, strides)] = values[Locate(i, shape, from)];
  }
}

template <typename T>
void Transpose(const phi::Context& context, const phi::DenseTensor& x,
               const std::vector<int>& order, phi::DenseTensor* out) {
  const Sizes dense = DenseStrides(x.dims());
  Sizes strides;
  for (int axis : order) strides.push_back(dense[axis < 0 ? axis + dense.size() : axis]);
  Gather<T>(context, x, 0, out->dims(), strides, out);
}

template <typename T>
void Slice(const phi::Context& context, const phi::DenseTensor& x, const Sizes& axes,
           const phi::IntArray& starts, const phi::IntArray& ends, const Sizes&,
           const Sizes& dropped, phi::DenseTensor* out) {
  Sizes shape = x.dims();
  const Sizes strides = DenseStrides(shape), from = starts.GetData(), to = ends.GetData();
  int64_t start = 0;
  for (size_t i = 0; i < axes.size(); ++i) {
    const size_t axis = axes[i] < 0 ? axes[i] + shape.size() : axes[i];
    const int64_t size = shape.at(axis);
    const auto within = [&](int64_t at) {
      return std::clamp<int64_t>(at < 0 ? at + size : at, 0, size);
    };
    start += within(from[i]) * strides[axis];
    shape[axis] = std::max<int64_t>(within(to[i]) - within(from[i]), 0);
  }
  // Paddle cannot infer the shape when the bounds are tensors.
  Sizes kept;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (std::count(dropped.begin(), dropped.end(), axis) == 0) kept.push_back(shape[axis]);
  }
  out->Resize(kept);
  Gather<T>(context, x, start, shape, strides, out);
}

}  // namespace example

PD_BUILD_PHI_KERNEL(contiguous, example, ALL_LAYOUT, example::Contiguous, float, double) {}
PD_BUILD_PHI_KERNEL(strided_copy, example, ALL_LAYOUT, example::StridedCopy, float, double) {}
PD_BUILD_PHI_KERNEL(transpose, example, ALL_LAYOUT, example::Transpose, float, double) {}
PD_BUILD_PHI_KERNEL(slice, example, ALL_LAYOUT, example::Slice, float, double) {}
