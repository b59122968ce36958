#pragma once

#include "voxelmill/transform/mapping.hpp"

namespace voxelmill {

struct MappingJob {
  Array in;            ///< float32 on the CPU.
  Array coefficients;  ///< For the spline, with the margin of spline.hpp.
  Array out;
  Array matrices;
  Array fields;
  MappingPlan plan;
  int dimensions;
  Interpolation interpolation;
  int64_t place;
};

/// Rows [first, end) of the result, counted through all its planes and frames.
void map_rows(const MappingJob& job, int64_t first, int64_t end);

}  // namespace voxelmill
