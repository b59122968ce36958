#include "voxelmill/resample/resample.hpp"

#include <algorithm>
#include <cmath>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/options.hpp"
#include "voxelmill/resample/axis_table.hpp"
#include "voxelmill/resample/select.hpp"
#include "voxelmill/stream/axes.hpp"
#include "voxelmill/stream/cast.hpp"
#include "voxelmill/stream/rounding.hpp"

namespace voxelmill {
namespace {

AxisTable block_table(int64_t length, int64_t factor, Reduction method, std::string_view operation) {
  require_table_fits(length, operation);
  AxisTable table{.merge = method == Reduction::kMinimum   ? Merge::kMinimum
                           : method == Reduction::kMaximum ? Merge::kMaximum
                                                           : Merge::kWeightedSum,
                  .taps = factor,
                  .spacing = static_cast<double>(factor),
                  .divisor = method == Reduction::kMean ? factor : 1};
  for (int64_t start = 0; start + factor <= length; start += factor) table.starts.push_back(static_cast<int>(start));
  table.weights.assign(table.starts.size() * factor,
                       method == Reduction::kMean ? 1.0F / static_cast<float>(factor) : 1.0F);
  return table;
}

AxisTable resize_table(int64_t length, int64_t count, const ResizeOptions& options) {
  require_table_fits(length, "resize");
  AxisTable table{.spacing = static_cast<double>(length) / static_cast<double>(count)};
  const bool cubic = options.interpolation == ResizeFilter::kCubic;
  const double width = options.antialias ? std::max(table.spacing, 1.0) : 1, reach = width * (cubic ? 2 : 1);
  table.taps = static_cast<int64_t>(std::ceil(2 * reach));
  table.starts.reserve(count);
  table.weights.reserve(count * table.taps);
  std::vector<double> weights(table.taps);
  for (int64_t i = 0; i < count; ++i) {
    const double centre = (static_cast<double>(i) + 0.5) * table.spacing - 0.5;
    const int start = table.starts.emplace_back(static_cast<int>(std::floor(centre - reach)) + 1);
    double sum = 0;
    for (int k = 0; k < table.taps; ++k) {
      const double d = std::abs(start + k - centre) / width;
      sum += weights[k] = !cubic  ? std::max(1 - d, 0.0)
                          : d < 1 ? (1.5 * d - 2.5) * d * d + 1
                          : d < 2 ? -0.5 * (d - 1) * (d - 2) * (d - 2)
                                  : 0;
    }
    for (const double weight : weights) table.weights.push_back(static_cast<float>(weight / sum));
  }
  return table;
}

Shape nearest_indices(int64_t length, int64_t count) {
  Shape indices(count);
  for (int64_t i = 0; i < count; ++i) indices[i] = (2 * i + 1) * length / (2 * count);
  return indices;
}

AxisTable nearest_table(int64_t length, int64_t count) {
  const Shape indices = nearest_indices(length, count);
  // The maximum of one value is that value, even if it is -0.
  return {.merge = Merge::kMaximum,
          .spacing = static_cast<double>(length) / static_cast<double>(count),
          .starts = {indices.begin(), indices.end()},
          .weights = std::vector<float>(count, 1)};
}

/// Far slower than a table, but exact for every type and length.
StagePtr select_nearest(StagePtr input, int axis, int64_t count) {
  const int64_t length = input->layout().shape[axis];
  const AxisMap map = edge_to_edge(static_cast<double>(length) / static_cast<double>(count));
  return select_along(std::move(input), axis, {.indices = nearest_indices(length, count), .map = map});
}

const std::vector<std::string> kReductions{"mean", "sum", "min", "max"};

}  // namespace

void ResizeOptions::describe(OptionList& list) {
  list.add("shape", shape, "The result's (planes,) rows and columns")
      .length({2, 3})
      .at_least(1)
      .at_most(1e7)
      .required();
  list.add("interpolation", interpolation, {"nearest", "linear", "cubic"}, "How values between pixels are found");
  list.add("antialias", antialias, "Average when shrinking, unless the interpolation is nearest");
  list.add("dtype", dtype, kResultTypeHelp);
}

void BinOptions::describe(OptionList& list) {
  list.add("factor", factor, "Pixels to a block: one for rows and columns, or one each for (z,) y and x")
      .positional()
      .length({1, 2, 3})
      .at_least(1);
  list.add("method", method, kReductions, "How a block becomes one pixel");
  list.add("dtype", dtype, "The result's type; float32 for a sum, and else the input's, if not given");
}

void ReduceOptions::describe(OptionList& list) {
  list.add("along", along, "The letter of the axis to project along; Z, or else the first, if not given");
  list.add("method", method, kReductions, "How the axis becomes one value");
  list.add("dtype", dtype, "The result's type; float32 for a sum or a mean, and else the input's, if not given");
}

StagePtr resize(StagePtr input, const ResizeOptions& options) {
  check_options(options);
  const DType dtype = options.dtype.value_or(input->layout().dtype);
  const std::vector<int> axes = listed_axes(input->layout(), options.shape.size(), "resize");
  std::vector<AxisPass> passes;
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t length = input->layout().shape[axes[i]], count = options.shape[i];
    require(length > 0, "resize cannot take an empty image");
    if (length == count) continue;
    if (options.interpolation != ResizeFilter::kNearest) {
      passes.push_back({axes[i], resize_table(length, count, options)});
    } else if (is_native(input->layout().dtype) && length <= kLongestTableAxis) {
      passes.push_back({axes[i], nearest_table(length, count)});
    } else {
      input = select_nearest(std::move(input), axes[i], count);
    }
  }
  return resample_axes(std::move(input), std::move(passes), dtype, "resize");
}

StagePtr bin(StagePtr input, const BinOptions& options) {
  check_options(options);
  require(!options.factor.empty(), "factor is missing");
  const DType dtype = options.dtype.value_or(options.method == Reduction::kSum ? DType::kF32 : input->layout().dtype);
  const std::vector<int> axes = listed_axes(input->layout(), options.factor.size(), "bin");
  std::vector<AxisPass> passes;
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t length = input->layout().shape[axes[i]], factor = options.factor[i % options.factor.size()];
    require(factor <= length, "factor is {}, but axis {} has only {}", factor, input->layout().axes[axes[i]], length);
    if (factor > 1) passes.push_back({axes[i], block_table(length, factor, options.method, "bin")});
  }
  return resample_axes(std::move(input), std::move(passes), dtype, "bin");
}

StagePtr reduce(StagePtr input, const ReduceOptions& options) {
  const Layout layout = input->layout();
  require(options.along.size() <= 1 && layout.ndim() > 0, "along is '{}'; it must be one of the image's axes, '{}'",
          options.along, layout.axes);
  const int axis =
      options.along.empty() ? std::max(layout.axis('Z'), 0) : axis_named(layout, options.along[0], "along");
  AxisTable table = block_table(layout.shape[axis], layout.shape[axis], options.method, "reduce");
  table.spacing = 0;
  const DType dtype = options.dtype.value_or(table.merge == Merge::kWeightedSum ? DType::kF32 : layout.dtype);
  std::vector<AxisPass> passes;
  passes.push_back({axis, std::move(table)});
  return resample_axes(std::move(input), std::move(passes), dtype, "reduce");
}

}  // namespace voxelmill
