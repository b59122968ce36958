#pragma once

#include <cmath>

namespace voxelmill::tomo {

struct Vector3 {
  double x = 0, y = 0, z = 0;
};

inline Vector3 operator+(Vector3 a, Vector3 b) { return {a.x + b.x, a.y + b.y, a.z + b.z}; }
inline Vector3 operator-(Vector3 a, Vector3 b) { return {a.x - b.x, a.y - b.y, a.z - b.z}; }
inline Vector3 operator*(double gain, Vector3 a) { return {gain * a.x, gain * a.y, gain * a.z}; }
inline Vector3 operator/(Vector3 a, double divisor) { return {a.x / divisor, a.y / divisor, a.z / divisor}; }
inline double dot(Vector3 a, Vector3 b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
inline Vector3 cross(Vector3 a, Vector3 b) {
  return {a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
}
inline double norm(Vector3 a) { return std::sqrt(dot(a, a)); }
inline Vector3 unit(Vector3 a) { return a / norm(a); }

/// Turned about a unit `axis`, counter-clockwise as seen from its tip.
inline Vector3 turned(Vector3 a, Vector3 axis, double radians) {
  const Vector3 along = dot(a, axis) * axis;
  return along + std::cos(radians) * (a - along) + std::sin(radians) * cross(axis, a);
}

}  // namespace voxelmill::tomo
