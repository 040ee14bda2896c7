// Kernels that Paddle's CPU lacks, so that only a device can run their calls. They add in double.

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "paddle/phi/capi/all.h"

namespace example {

using Optional = paddle::optional<phi::DenseTensor>;

template <typename T>
void RmsNorm(const phi::Context& context, const phi::DenseTensor& x, const Optional& weight,
             const std::vector<int64_t>& shape, double epsilon, phi::DenseTensor* out,
             phi::DenseTensor* inverse) {
  T* result = context.Alloc<T>(out);
  T* factors = context.Alloc<T>(inverse);
  if (x.numel() == 0) return;
  int64_t size = 1;
  for (int64_t each : shape) size *= each;
  const T* scale = weight ? weight->data<T>() : nullptr;
  for (int64_t row = 0; row < x.numel() / size; ++row) {
    const T* values = x.data<T>() + row * size;
    double squares = 0;
    for (int64_t i = 0; i < size; ++i) squares += double{values[i]} * values[i];
    const double factor = 1 / std::sqrt(squares / size + epsilon);
    factors[row] = factor;
    for (int64_t i = 0; i < size; ++i) *result++ = values[i] * factor * (scale ? scale[i] : 1);
  }
}

// `query` is (batch, position, head, feature). Paddle's "neox" style pairs neighbouring features.
template <typename T>
void Rotate(const phi::Context& context, const phi::DenseTensor& query, const Optional& key,
            const Optional& value, const Optional& sin, const Optional& cos,
            const Optional& positions, bool neighbours, bool time_major, float,
            phi::DenseTensor* out, phi::DenseTensor*, phi::DenseTensor*) {
  if (key || value || positions || time_major || !sin || !cos) {
    throw std::invalid_argument("the example rotates only a query, by given tables");
  }
  T* result = context.Alloc<T>(out);
  if (query.numel() == 0) return;
  const std::vector<int64_t> shape = query.dims();
  const int64_t size = shape[3], apart = neighbours ? 1 : size / 2;
  const T *x = query.data<T>(), *sines = sin->data<T>(), *cosines = cos->data<T>();
  for (int64_t i = 0, count = query.numel(); i < count; ++i) {
    const int64_t feature = i % size, at = i / size / shape[2] % shape[1] * size + feature;
    const double partner = feature / apart % 2 == 0 ? -x[i + apart] : x[i - apart];
    result[i] = double{x[i]} * cosines[at] + partner * sines[at];
  }
}

// Codes are stored in the row-major order of an (inputs, outputs) matrix, two to a byte in int4.
struct Packing {
  Packing(const std::string& format, int group_size, const phi::DenseTensor& packed)
      : nibbles(format.back() == '4'),
        inputs(packed.dims()[1]),
        outputs(packed.dims()[0] * (nibbles ? 2 : 1)),
        group(group_size < 0 ? inputs : group_size) {}

  int Code(const int8_t* bytes, int64_t at) const {
    return nibbles ? (bytes[at / 2] >> at % 2 * 4 & 15) - 8 : bytes[at];
  }

  void Store(int8_t* bytes, int64_t at, int code) const {
    if (!nibbles) bytes[at] = code;
    else bytes[at / 2] = (bytes[at / 2] & (at % 2 ? 0x0f : 0xf0)) | (code + 8) << at % 2 * 4;
  }

  int64_t ScaleOf(int64_t at) const { return at / outputs / group * outputs + at % outputs; }

  const bool nibbles;
  const int64_t inputs, outputs, group;
};

template <typename T>
void Quantize(const phi::Context& context, const phi::DenseTensor& x, const std::string& format,
              int, int group_size, phi::DenseTensor* packed, phi::DenseTensor* scale) {
  const Packing packing(format, group_size, *packed);
  int8_t* bytes = context.Alloc<int8_t>(packed);
  T* steps = context.Alloc<T>(scale);
  const T *values = x.data<T>(), top = packing.nibbles ? 7 : 127;
  const int64_t count = x.numel();
  std::fill_n(steps, scale->numel(), 0);
  for (int64_t at = 0; at < count; ++at) {
    T& step = steps[packing.ScaleOf(at)];
    step = std::max(step, std::fabs(values[at]) / top);
  }
  for (int64_t at = 0; at < count; ++at) {
    const T step = steps[packing.ScaleOf(at)];
    packing.Store(bytes, at, step == 0 ? 0 : std::lround(values[at] / step));
  }
}

template <typename T>
void Dequantize(const phi::Context& context, const phi::DenseTensor& packed,
                const phi::DenseTensor& scale, const std::string& format, int group_size,
                phi::DenseTensor* out) {
  const Packing packing(format, group_size, packed);
  T* result = context.Alloc<T>(out);
  const int8_t* bytes = packed.data<int8_t>();
  const T* steps = scale.data<T>();
  for (int64_t at = 0, count = out->numel(); at < count; ++at) {
    result[at] = packing.Code(bytes, at) * steps[packing.ScaleOf(at)];
  }
}

template <typename T>
void QuantizedLinear(const phi::Context& context, const phi::DenseTensor& x,
                     const phi::DenseTensor& packed, const Optional& bias,
                     const phi::DenseTensor& scale, const std::string& format, int, int group_size,
                     phi::DenseTensor* out) {
  const Packing packing(format, group_size, packed);
  T* result = context.Alloc<T>(out);
  if (out->numel() == 0) return;
  const int8_t* bytes = packed.data<int8_t>();
  const T *values = x.data<T>(), *steps = scale.data<T>();
  for (int64_t i = 0, count = out->numel(); i < count; ++i) {
    const int64_t row = i / packing.outputs, column = i % packing.outputs;
    double sum = bias ? bias->data<T>()[column] : 0;
    for (int64_t k = 0; k < packing.inputs; ++k) {
      const int64_t at = k * packing.outputs + column;
      const double weight = double{steps[packing.ScaleOf(at)]} * packing.Code(bytes, at);
      sum += values[row * packing.inputs + k] * weight;
    }
    result[i] = sum;
  }
}

}  // namespace example

PD_BUILD_PHI_KERNEL(rms_norm, example, ALL_LAYOUT, example::RmsNorm, float) {}
PD_BUILD_PHI_KERNEL(fused_rotary_position_embedding, example, ALL_LAYOUT, example::Rotate, float) {}
PD_BUILD_PHI_KERNEL(weight_quantize, example, ALL_LAYOUT, example::Quantize, float) {}
PD_BUILD_PHI_KERNEL(weight_dequantize, example, ALL_LAYOUT, example::Dequantize, float) {}
PD_BUILD_PHI_KERNEL(weight_only_linear, example, ALL_LAYOUT, example::QuantizedLinear, float) {}
