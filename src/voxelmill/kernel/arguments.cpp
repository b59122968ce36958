#include "voxelmill/kernel/arguments.hpp"

#include <algorithm>
#include <cmath>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/device/registry.hpp"
#include "voxelmill/stream/cast.hpp"

namespace voxelmill {
namespace {

bool same_view(const Array& a, const Array& b) {
  return a.data() == b.data() && a.device() == b.device() && a.dtype() == b.dtype() && a.shape() == b.shape() &&
         a.strides() == b.strides();
}

}  // namespace

KernelArguments::KernelArguments(Queue& queue, const KernelSource& source, const std::vector<KernelArgument>& given)
    : queue_(queue), source_(source) {
  const std::vector<Signature::Parameter>& parameters = source.signature.parameters;
  if (given.size() != parameters.size()) {
    std::string names;
    for (const Signature::Parameter& parameter : parameters) names += (names.empty() ? "" : ", ") + parameter.name;
    fail(ErrorCode::kArgument, "kernel {} takes {} arguments ({}), not {}", source.signature.name, parameters.size(),
         names, given.size());
  }
  for (size_t i = 0; i < given.size(); ++i) {
    parameter_ = &parameters[i];
    const auto* texture = std::get_if<Texture>(&given[i]);
    if (source.textures.contains(i) || (source.only && is_handle(parameter_->type))) {
      if (texture == nullptr) refuse("must be a texture");
      source.only ? add_raw_texture(*texture) : add_texture(*texture, source.textures.at(i));
    } else if (parameter_->kind == Signature::Kind::kArray) {
      if (!std::holds_alternative<Array>(given[i])) refuse("must be an array");
      add_array(std::get<Array>(given[i]));
    } else if (parameter_->kind == Signature::Kind::kLocal) {
      if (!std::holds_alternative<LocalBytes>(given[i])) refuse("must be a size of local memory");
      list.emplace_back(std::get<LocalBytes>(given[i]));
    } else {
      add_value(given[i]);
    }
  }
}

void KernelArguments::refuse(const std::string& reason) const {
  fail(ErrorCode::kArgument, "argument '{}' of kernel {} {}", parameter_->name, source_.signature.name, reason);
}

const Array& KernelArguments::resident(const Array& array, bool written) {
  if (!array.on_host() && !queue_.holds(array)) {
    refuse(
        fmt::format("is on {}; it must be on {} or on the host", array.device()->info().id, queue_.device().info().id));
  }
  for (int axis = 0; written && axis < array.ndim(); ++axis) {
    if (array.count() > 0 && array.shape(axis) > 1 && array.strides()[axis] == 0)
      refuse("is not const, so it must not be a broadcast array");
  }
  // Plain OpenCL takes a whole buffer, and a vector must lie on a multiple of its size.
  const std::optional<VectorType> vector = VectorType::named(parameter_->type);
  const bool usable = queue_.holds(array) && array.contiguous() &&
                      (source_.only != Backend::kOpenCl || array.offset() == 0) &&
                      (!vector || array.aligned_to(vector->count * size_of(vector->part)));
  for (Moved& earlier : arrays_) {
    if (same_view(earlier.given, array) && (earlier.copied || usable)) {
      earlier.written |= written;
      return earlier.resident;
    }
    if (written && earlier.written && array.contiguous() && earlier.given.contiguous() && (earlier.copied || !usable) &&
        array.overlaps(earlier.given)) {
      refuse("overlaps another argument that is written; pass the whole array once");
    }
  }
  Moved& moved =
      arrays_.emplace_back(Moved{array, usable ? array : queue_.empty(array.dtype(), array.shape()), !usable, written});
  if (moved.copied) queue_.copy(array, moved.resident);
  return moved.resident;
}

void KernelArguments::add_array(const Array& array) {
  const std::optional<VectorType> vector = VectorType::named(parameter_->type);
  const std::optional<DType> wanted = vector ? vector->part : parameter_->dtype;
  const bool pairs = vector && vector->count == 2 && is_complex(array.dtype()) &&
                     size_of(array.dtype()) == 2 * size_of(vector->part) && !is_integer(vector->part);
  if (wanted && *wanted != array.dtype() && !pairs)
    refuse(fmt::format("is {}; it must be {}", name_of(array.dtype()), name_of(*wanted)));
  const Array& placed = resident(array, !parameter_->is_const);
  source_.only ? add_handle(reinterpret_cast<uint64_t>(placed.data())) : void(list.emplace_back(placed));
}

void KernelArguments::add_handle(uint64_t handle) { list.emplace_back(Bytes(handles_.emplace_back(handle))); }

void KernelArguments::note_use(const Texture& texture, bool written) {
  if (written && !texture.format().writable) refuse("is written to, so its texture must be made with writable set");
  const bool on_cpu = texture.device().info().backend == Backend::kCpu;
  if (&texture.device() != &queue_.device() && !on_cpu) {
    refuse(fmt::format("is on {}; it must be on {}", texture.device().info().id, queue_.device().info().id));
  }
  for (const auto& [earlier, earlier_written] : textures_) {
    if (earlier == texture && earlier_written != written)
      refuse("is both read and written, which has no defined result; use two textures");
  }
  if (!on_cpu) textures_.emplace_back(texture, written);
}

void KernelArguments::add_texture(const Texture& texture, const TextureParameter& declared) {
  if (texture.format().kind != declared.kind) {
    refuse(fmt::format("is a {} texture; it must be a {} one", name_of(texture.format().kind), name_of(declared.kind)));
  }
  note_use(texture, declared.surface);
  Texture::Binding& binding = bindings_.emplace_back(texture.binding(declared.surface));
  if (binding.texels && binding.texels.on_host()) binding.texels = resident(binding.texels, declared.surface);
  binding.layer_sizes = queue_.resident(binding.layer_sizes);
  binding.append_to(list);
  texture_defines.push_back(binding.defines);
}

void KernelArguments::add_raw_texture(const Texture& texture) {
  const std::string& type = parameter_->type;
  const TextureHandles handles =
      texture.handles(fmt::format("argument '{}' of kernel {}", parameter_->name, source_.signature.name));
  if (type == "sampler_t") {
    if (&texture.device() != &queue_.device() || handles.sampler == 0)
      refuse("must be a texture with a sampler on the kernel's device");
    return add_handle(handles.sampler);
  }
  const bool written = type == "cudaSurfaceObject_t" || type.find("write") != std::string::npos;
  note_use(texture, written);
  if (written && handles.surface == 0) refuse("lies over linear memory, which has no surface; pass its array");
  if (source_.only == Backend::kOpenCl) {
    const Defines defines = texture.binding(false).defines;
    const std::string image = std::ranges::find(defines, "TEX_IMAGE", &Define::name)->value;
    if (!type.ends_with(image)) refuse(fmt::format("is an {}, not an {}", image, type));
  }
  add_handle(written ? handles.surface : handles.texture);
}

void KernelArguments::add_value(const KernelArgument& argument) {
  const std::optional<VectorType> vector = VectorType::named(parameter_->type);
  const auto* bytes = std::get_if<std::vector<std::byte>>(&argument);
  if (parameter_->dtype) {
    if (const auto* whole = std::get_if<int64_t>(&argument)) return void(list.emplace_back(*whole));
    if (!std::holds_alternative<double>(argument)) refuse("must be a number");
    list.emplace_back(std::get<double>(argument));
  } else if (vector) {
    const auto* parts = std::get_if<std::vector<double>>(&argument);
    if (parts == nullptr || std::ssize(*parts) != vector->count)
      refuse(fmt::format("must be {} numbers", vector->count));
    Queue& host = open_device("cpu").queue();
    const Array& packed = vectors_.emplace_back(resident_as(host, Array::borrow(*parts), vector->part));
    if (is_integer(vector->part) && host.download<double>(resident_as(host, packed, DType::kF64)) != *parts) {
      refuse(fmt::format("must be whole numbers that fit {}", parameter_->type));
    }
    list.emplace_back(Bytes(packed.data(), packed.bytes()));
  } else {
    if (bytes == nullptr || bytes->empty()) refuse("must be the bytes of a " + parameter_->type);
    list.emplace_back(Bytes(bytes->data(), bytes->size()));
  }
}

void KernelArguments::with_textures(const std::function<void()>& launch) const {
  // Always in one order, so that two launches cannot wait for each other's textures.
  std::map<const TextureFormat*, const Texture*> ordered;
  for (const auto& [texture, written] : textures_) ordered[&texture.format()] = &texture;
  std::function<void()> body = launch;
  for (const auto& [key, texture] : ordered) body = [this, own = texture, body] { own->use(queue_, body); };
  body();
}

void KernelArguments::copy_back() const {
  for (const Moved& moved : arrays_) {
    if (moved.copied && moved.written) queue_.copy(moved.resident, moved.given);
  }
}

}  // namespace voxelmill
