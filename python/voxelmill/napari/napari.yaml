name: voxelmill
display_name: Voxelmill
contributions:
  commands:
    - id: voxelmill.read
      title: Open with Voxelmill
      python_name: voxelmill.napari._reader:get_reader
    - id: voxelmill.operations
      title: Run an operation
      python_name: voxelmill.napari._widget:OperationsWidget
  readers:
    - command: voxelmill.read
      accepts_directories: true
      filename_patterns: [
        "*.tif", "*.tiff", "*.btf", "*.tf2", "*.tf8", "*.lsm", "*.zarr", "*.h5", "*.hdf5", "*.hdf", "*.nx", "*.nxs",
        "*.ims", "*.czi", "*.nd2", "*.lif", "*.dm3", "*.dm4", "*.txrm", "*.txm", "*.xrm", "*.mrc", "*.mrcs", "*.map",
        "*.rec", "*.st", "*.ali", "*.edf", "*.npy", "*.npz", "*.exr", "*.png", "*.jpg", "*.jpeg", "*.gz", "*.txt",
      ]
  widgets:
    - command: voxelmill.operations
      display_name: Operations
