"""The atoms of a PDB file as matte spheres, lit by a light probe. `read_atoms` takes any such file's text."""

import numpy as np
from common import Array, main, sky

import voxelmill as vm

RADII = {"H": 1.2, "C": 1.7, "N": 1.55, "O": 1.52, "P": 1.8, "S": 1.8}
SOURCE = """
VM_FUNCTION float inner(float4 a, float4 b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
VM_FUNCTION float4 unit(float4 v) { return v / sqrt(inner(v, v)); }

// An angular map: the distance from its centre is the angle from +z.
VM_FUNCTION float4 light(VM_TEXTURE_2D(probe), float4 d) {
  const float rho = acos(vm_clampf(d.z, -1, 1)) / (VM_PI * sqrt(d.x * d.x + d.y * d.y + 1e-5f));
  return vm_sample2(probe, 0.5f + 0.5f * rho * d.x, 0.5f + 0.5f * rho * d.y);
}

// Atoms are (x, y, z, radius), seen from the origin along -z.
VM_KERNEL void trace(VM_GLOBAL const float4* atoms, int count, VM_TEXTURE_2D(hemisphere), VM_TEXTURE_2D(probe),
                     VM_SURFACE_2D(out)) {
  const int x = vm_global_x(), y = vm_global_y();
  const float4 ray = unit(vm_float4(2 * (x + 0.5f) / vm_size(out).x - 1, 2 * (y + 0.5f) / vm_size(out).y - 1, -1, 0));
  float nearest = VM_INFINITY;
  float4 n = ray;
  for (int k = 0; k < count; ++k) {
    const float4 atom = atoms[k];
    const float along = inner(atom, ray), outside = inner(atom, atom) - atom.w * atom.w, room = along * along - outside;
    if (outside <= 0 || along <= 0 || room <= 0 || along - sqrt(room) >= nearest) continue;
    nearest = along - sqrt(room), n = unit(nearest * ray - atom);
  }
  float4 colour = light(vm_pass(probe), ray);
  if (nearest < VM_INFINITY) {
    const float4 t = unit(fabs(n.x) < 0.9999f ? vm_float4(0, n.z, -n.y, 0) : vm_float4(-n.z, 0, n.x, 0));
    const float4 b = vm_float4(t.y * n.z - t.z * n.y, t.z * n.x - t.x * n.z, t.x * n.y - t.y * n.x, 0);
    colour = vm_float4(0, 0, 0, 0);
    for (int i = 0; i < 400; ++i) {
      const float4 h = vm_sample2(hemisphere, i % 20 / 20.0f, i / 20 / 20.0f);
      colour += light(vm_pass(probe), unit(h.x * t + h.y * b + h.z * n)) / 800.0f;
    }
  }
  vm_write(out, x, y, 0, colour);
}"""


def helix(residues: int = 12) -> str:
    """The PDB text of an idealised α-helix of alanines: 100° and 1.5 Å from each to the next."""
    # Each atom's distance from the axis, and its angle and height beside the α carbon.
    places = {
        "N": (1.56, -27, -0.9),
        "CA": (2.28, 0, 0),
        "C": (1.68, 27, 1.1),
        "O": (1.95, 22, 2.3),
        "CB": (3.3, 18, -0.8),
    }
    lines = []
    for number, (residue, name) in enumerate((residue, name) for residue in range(residues) for name in places):
        distance, degrees, height = places[name]
        turn = np.radians(100 * residue + degrees)
        x, y, z = 1.5 * residue + height, distance * np.cos(turn), distance * np.sin(turn)
        lines.append(f"ATOM  {number + 1:5}  {name:3} ALA A{residue + 1:4}    {x:8.3f}{y:8.3f}{z:8.3f}{name[0]:>24}")
    return "\n".join(lines)


def read_atoms(text: str) -> Array:
    """(x, y, z, radius) in ångströms, from the first model."""
    model = text.removeprefix("\ufeff").split("ENDMDL")[0]
    lines = [line for line in model.splitlines() if line.startswith(("ATOM  ", "HETATM"))]
    radii = [RADII.get(line[76:78].strip() or line[12:14].strip(" 0123456789"), 1.7) for line in lines]
    return np.c_[[[float(line[at : at + 8]) for at in (30, 38, 46)] for line in lines], radii]


def render(atoms: Array, probe: Array, size: int = 512, device: str = "auto") -> Array:
    """From two of the molecule's radii away. Row 0 is at the bottom."""
    seen = atoms.astype(np.float32)
    seen[:, :3] -= seen[:, :3].mean(axis=0)
    seen[:, 2] -= 2 * (np.linalg.norm(seen[:, :3], axis=1) + seen[:, 3]).max()
    turn, share = np.indices((256, 256)) / 256
    around = np.sqrt(share) * np.exp(2j * np.pi * turn)
    maps = [np.dstack([around.real, around.imag, np.sqrt(1 - share)]), probe]
    options = {"address": "border", "normalized_coordinates": True, "order": "rgb", "device": device}
    textures = [vm.Texture(one.astype(np.float32), **options) for one in maps]
    out = vm.Texture.zeros((size, size, 3), np.uint8, order="rgb", normalized_values=True, device=device)
    vm.Kernel(SOURCE, device=device)(seen, len(seen), *textures, out, grid=(size, size))
    return np.asarray(out.download())


def picture(device: str, size: int = 512) -> Array:
    v, u = (np.indices((512, 512)) + 0.5) / 256 - 1
    angle = np.pi * np.hypot(u, v)
    probe = 1.3 * sky(
        np.dstack([np.pi * u * np.sinc(angle / np.pi), np.pi * v * np.sinc(angle / np.pi), np.cos(angle)])
    )
    atoms = read_atoms(helix())
    atoms[:, :3] = atoms[:, :3] @ [[0.7, 0.5, 0.51], [-0.581, 0.814, 0], [-0.415, -0.296, 0.86]]
    return (render(atoms, probe, size, device)[::-1] / 255) ** (1 / 1.6)


if __name__ == "__main__":
    main(picture)
