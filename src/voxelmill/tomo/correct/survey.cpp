#include "voxelmill/tomo/correct/survey.hpp"

#include <algorithm>

#include "voxelmill/tomo/geometry/row_sample.hpp"
#include "voxelmill/tomo/ranks.hpp"

namespace voxelmill::tomo {
namespace {

float attenuation_of(float transmission) { return -std::log(std::max(transmission, 1e-4F)); }

/// Of the finite values.
struct Sums {
  Sums() = default;
  explicit Sums(std::span<const float> values) { add(values); }

  void add(std::span<const float> values) {
    for (const double value : values) {
      if (std::isfinite(value)) count += 1, total += value, squares += value * value;
    }
  }
  float mean() const { return static_cast<float>(total / count); }

  double count = 0, total = 0, squares = 0;
};

/// The bins of a row that get under a twentieth of its beam. Their noise would drown what the others tell.
Shape dim_bins(const References& references, int64_t row) {
  const float* beam = references.beams.data<float>() + row * references.bins;
  const double least = 0.05 * quantile({beam, beam + references.bins}, 0.9);
  Shape bins = index_range(0, references.bins);
  std::erase_if(bins, [&](int64_t bin) { return !(beam[bin] < least); });
  return bins;
}

}  // namespace

void ViewSurvey::divide_by(double gain) {
  const double change = std::log(gain);
  mean /= gain, deviation /= gain, open_beam += change;
  for (double& mass : masses) mass += change;
  for (std::vector<float>& row : blocks) {
    for (float& block : row) block += static_cast<float>(change);
  }
}

Survey survey_of(const StagePtr& views, const References* references, const Shape& open_beam,
                 const Execution& execution) {
  constexpr int64_t kGroup = 4;
  const Shape& shape = views->layout().shape;
  const Shape rows = sampled_rows(shape);
  const int64_t bins = shape.back(), blocks = std::clamp<int64_t>(bins / 2, 1, 64);
  const auto as_attenuation = [&](float value) { return references != nullptr ? attenuation_of(value) : value; };
  std::vector<Shape> dim(rows.size());
  for (size_t i = 0; references != nullptr && i < rows.size(); ++i) dim[i] = dim_bins(*references, rows[i]);
  Survey survey(shape[0]);
  for_each_sampled_frame(views, execution, [&](int64_t view, const Array& sample) {
    ViewSurvey& found = survey[view];
    std::vector<float> line(bins), groups(ceil_div(bins, kGroup));
    const auto part = [&](int64_t first, int64_t end) { return std::span(line).subspan(first, end - first); };
    Sums all, open;
    for (int64_t i = 0; i < std::ssize(rows); ++i) {
      const float* values = sample.data<float>() + i * bins;
      std::copy_n(values, bins, line.begin());
      if (references != nullptr) references->divide_row(view, rows[i], values, line.data());
      if (!open_beam.empty()) open.add(part(open_beam[0], open_beam[1]));
      for (const int64_t bin : dim[i]) line[bin] = NAN;
      all.add(line);
      std::vector<float>& means = found.blocks.emplace_back(blocks);
      for (int64_t block = 0; block < blocks; ++block)
        means[block] = as_attenuation(Sums(part(block * bins / blocks, (block + 1) * bins / blocks)).mean());
      // A few bins together have fewer zeros, and take fewer logarithms.
      for (int64_t first = 0; first < bins; first += kGroup)
        groups[first / kGroup] = as_attenuation(Sums(part(first, std::min(first + kGroup, bins))).mean());
      found.masses.push_back(Sums(groups).mean());
    }
    found.mean = all.total / all.count;
    found.deviation = std::sqrt(std::max(all.squares / all.count - found.mean * found.mean, 0.0));
    found.open_beam = as_attenuation(open.mean());
  });
  return survey;
}

std::array<double, 2> truncation_of(const Survey& survey) {
  double left = 0, right = 0, peak = 0;
  for (size_t row = 0; row < survey[0].blocks.size(); ++row) {
    std::vector<double> lefts, rights, peaks;
    for (const ViewSurvey& view : survey) {
      std::vector<float> blocks = view.blocks[row];
      std::erase_if(blocks, [](float block) { return !std::isfinite(block); });
      if (blocks.empty()) continue;
      lefts.push_back(blocks.front()), rights.push_back(blocks.back()), peaks.push_back(std::ranges::max(blocks));
    }
    if (peaks.empty()) continue;
    left = std::max(left, quantile(lefts, 0.9));
    right = std::max(right, quantile(rights, 0.9));
    peak = std::max(peak, median_of(peaks));
  }
  if (!(peak > 0)) return {};
  return {std::min(left / peak, 1.0), std::min(right / peak, 1.0)};
}

bool is_of_counts(const Survey& survey) {
  std::vector<double> ratios;
  for (const ViewSurvey& view : survey) ratios.push_back(view.mean / (view.deviation + 1e-30));
  return median_of(ratios) > 0.3;
}

}  // namespace voxelmill::tomo
