#include "voxelmill/pixel/resample.hpp"

#include <algorithm>
#include <cmath>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/options.hpp"
#include "voxelmill/core/parallel.hpp"
#include "voxelmill/device/cpu/rows.hpp"
#include "voxelmill/device/queue.hpp"
#include "voxelmill/pixel/merge.hpp"
#include "voxelmill/pixel/take.hpp"
#include "voxelmill/stream/cast.hpp"
#include "voxelmill/stream/step.hpp"

namespace voxelmill {
namespace {

/// Result i merges `taps` inputs from starts[i] on, clamped, under weights[i · taps + k]. Weights of 0 are passed over.
struct AxisTable {
  Merge merge = Merge::kWeightedSum;
  int64_t taps = 1;
  double spacing = 1;  ///< Of the results, in inputs; 0 if the axis is dropped.
  std::vector<int> starts;
  std::vector<float> weights;
};

Layout merged_layout(Layout layout, int axis, const AxisTable& table) {
  layout.dtype = DType::kF32;
  layout.shape[axis] = std::ssize(table.starts);
  if (layout.voxel_size_um.contains(layout.axes[axis]) && table.spacing > 0)
    layout.voxel_size_um[layout.axes[axis]] *= table.spacing;
  if (table.spacing == 0) {
    layout.shape.erase(layout.shape.begin() + axis);
    layout.axes.erase(axis, 1);
  }
  return layout;
}

class MergeAxis : public Step {
 public:
  MergeAxis(const StagePtr& input, int axis, AxisTable table)
      : Step("resample", input, merged_layout(input->layout(), axis, table)), axis_(axis), table_(std::move(table)) {}

 private:
  /// A box of the result with the axis put back, if it was dropped.
  Box with_axis(Box box) const {
    if (table_.spacing == 0) {
      box.start.insert(box.start.begin() + axis_, 0);
      box.size.insert(box.size.begin() + axis_, 1);
    }
    return box;
  }

  Box input_box(const Box& box) const override {
    Box source = with_axis(box);
    const int64_t length = input()->layout().shape[axis_];
    source.set_range(axis_, std::min<int64_t>(table_.starts[source.start[axis_]], length - 1),
                     std::max<int64_t>(table_.starts[source.end(axis_) - 1] + table_.taps, 1), length);
    return source;
  }

  Cost own_cost(const Box& box) const override { return {0, 5e-10 * static_cast<double>(box.count() * table_.taps)}; }

  void set_up(Queue& queue, const Execution&) override {
    starts_ = queue.upload(table_.starts);
    weights_ = queue.upload(table_.weights);
  }

  void run(Queue& queue, const Tile& in, const Tile& out) const override {
    const Box box = with_axis(out.box);
    const int64_t inner = element_count({box.size.begin() + axis_ + 1, box.size.end()});
    const int64_t first = box.start[axis_], count = box.size[axis_], length = in.box.size[axis_],
                  origin = in.box.start[axis_];
    if (!queue.on_cpu()) {
      queue.launch(queue.kernel("pixel/resample", "merge_axis", {{"T", in.data.dtype()}}),
                   Grid::cover({box.count()}, {256}),
                   {in.data, out.data, starts_, weights_, table_.taps, static_cast<int>(table_.merge), first, count,
                    origin, length, inner, box.count()});
      return;
    }
    const DType type = in.data.dtype();
    const int64_t outer = box.count() / (count * inner), strips = ceil_div(inner, kStrip);
    const auto source_of = [&](int64_t i, int64_t k) {
      return std::clamp<int64_t>(table_.starts[first + i] + k - origin, 0, length - 1);
    };
    const auto weight_of = [&](int64_t i, int64_t k) { return table_.weights[(first + i) * table_.taps + k]; };
    if (inner <= 4) {
      return parallel_for(outer, ceil_div(1 << 14, length), [&](int64_t from, int64_t to) {
        std::vector<float> line(length * inner);
        for (int64_t o = from; o < to; ++o) {
          load_row(in.data.data() + o * length * inner * size_of(type), type, line.data(), length * inner);
          float* target = out.data.data<float>() + o * count * inner;
          for (int64_t i = 0; i < count; ++i) {
            for (int64_t s = 0; s < inner; ++s) {
              float result = merge_start(table_.merge);
              for (int64_t k = 0; k < table_.taps; ++k)
                result = merged(table_.merge, result, line[source_of(i, k) * inner + s], weight_of(i, k));
              *target++ = result;
            }
          }
        }
      });
    }
    parallel_for(outer * count * strips, ceil_div(1 << 15, std::min(inner, kStrip) * table_.taps),
                 [&](int64_t from, int64_t to) {
                   std::vector<float> line(kStrip);
                   for (int64_t piece = from; piece < to; ++piece) {
                     const int64_t left = piece % strips * kStrip, width = std::min(kStrip, inner - left),
                                   i = piece / strips % count;
                     float* target = out.data.data<float>() + piece / strips * inner + left;
                     std::fill_n(target, width, merge_start(table_.merge));
                     for (int64_t k = 0; k < table_.taps; ++k) {
                       if (weight_of(i, k) == 0) continue;
                       load_row(in.data.data() + ((piece / strips / count * length + source_of(i, k)) * inner + left) *
                                                     size_of(type),
                                type, line.data(), width);
                       merge_row(table_.merge, line.data(), weight_of(i, k), target, width);
                     }
                   }
                 });
  }

  static constexpr int64_t kStrip = 2048;
  int axis_;
  AxisTable table_;
  Array starts_;
  Array weights_;
};

StagePtr merge_axis(StagePtr input, int axis, AxisTable table, std::string_view operation) {
  const int64_t length = input->layout().shape[axis];
  require(length > 0 && length < 1 << 30, "{} cannot take an axis of length {}", operation, length);
  return std::make_shared<MergeAxis>(to_native(std::move(input), operation), axis, std::move(table));
}

AxisTable block_table(int64_t length, int64_t factor, Reduction method) {
  AxisTable table{.merge = method == Reduction::kMinimum   ? Merge::kMinimum
                           : method == Reduction::kMaximum ? Merge::kMaximum
                                                           : Merge::kWeightedSum,
                  .taps = factor,
                  .spacing = static_cast<double>(factor)};
  for (int64_t start = 0; start + factor <= length && factor > 0; start += factor)
    table.starts.push_back(static_cast<int>(start));
  table.weights.assign(table.starts.size() * factor,
                       method == Reduction::kMean ? 1.0F / static_cast<float>(factor) : 1.0F);
  return table;
}

AxisTable resize_table(int64_t length, int64_t count, const ResizeOptions& options) {
  AxisTable table{.spacing = static_cast<double>(length) / static_cast<double>(count)};
  const bool cubic = options.interpolation == ResizeFilter::kCubic;
  const double width = options.antialias ? std::max(table.spacing, 1.0) : 1, reach = width * (cubic ? 2 : 1);
  table.taps = static_cast<int64_t>(std::ceil(2 * reach));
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
}

void BinOptions::describe(OptionList& list) {
  list.add("factor", factor, "Pixels to a block: one for rows and columns, or one each for (z,) y and x")
      .length({1, 2, 3})
      .at_least(1);
  list.add("method", method, kReductions, "How a block becomes one pixel");
}

void ReduceOptions::describe(OptionList& list) {
  list.add("along", along, "The letter of the axis to project along; Z, or else the first, if not given");
  list.add("method", method, kReductions, "How the axis becomes one value");
}

StagePtr resize(StagePtr input, const ResizeOptions& options) {
  check_options(options);
  const DType dtype = input->layout().dtype;
  const std::vector<int> axes = listed_axes(input->layout(), options.shape.size(), "resize");
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t length = input->layout().shape[axes[i]], count = options.shape[i];
    require(length > 0, "resize cannot take an empty image");
    if (length == count) continue;
    if (options.interpolation != ResizeFilter::kNearest) {
      input = merge_axis(std::move(input), axes[i], resize_table(length, count, options), "resize");
      continue;
    }
    Shape indices(count);
    for (int64_t k = 0; k < count; ++k) indices[k] = (2 * k + 1) * length / (2 * count);
    Layout layout = input->layout();
    if (layout.voxel_size_um.contains(layout.axes[axes[i]]))
      layout.voxel_size_um[layout.axes[axes[i]]] *= static_cast<double>(length) / static_cast<double>(count);
    input = relabel(take(std::move(input), axes[i], std::move(indices)), layout.axes, layout.voxel_size_um);
  }
  return cast(std::move(input), dtype);
}

StagePtr bin(StagePtr input, const BinOptions& options) {
  check_options(options);
  require(!options.factor.empty(), "factor is missing");
  const DType dtype = options.method == Reduction::kSum ? DType::kF32 : input->layout().dtype;
  const std::vector<int> axes = listed_axes(input->layout(), options.factor.size(), "bin");
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t length = input->layout().shape[axes[i]], factor = options.factor[i % options.factor.size()];
    require(factor <= length, "factor is {}, but axis {} has only {}", factor, input->layout().axes[axes[i]], length);
    if (factor > 1) input = merge_axis(std::move(input), axes[i], block_table(length, factor, options.method), "bin");
  }
  return cast(std::move(input), dtype);
}

StagePtr reduce(StagePtr input, const ReduceOptions& options) {
  const Layout layout = input->layout();
  require(options.along.size() <= 1 && layout.ndim() > 0, "along is '{}'; it must be one of the image's axes, '{}'",
          options.along, layout.axes);
  const int axis =
      options.along.empty() ? std::max(layout.axis('Z'), 0) : axis_named(layout, options.along[0], "along");
  AxisTable table = block_table(layout.shape[axis], layout.shape[axis], options.method);
  table.spacing = 0;
  const DType dtype = table.merge == Merge::kWeightedSum ? DType::kF32 : layout.dtype;
  return cast(merge_axis(std::move(input), axis, std::move(table), "reduce"), dtype);
}

}  // namespace voxelmill
