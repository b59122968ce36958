# ./run site builds this. pages.py adds the pages that are not in docs/.
site_name: Voxelmill
docs_dir: ../../docs
site_dir: ../../build/site
use_directory_urls: false
strict: true
hooks: [pages.py]
theme:
  name: readthedocs
  highlightjs: false  # It would be loaded from another host.
extra_css: [site.css]
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
nav:
  - index.md
  - Jobs: [denoising.md, aligning.md, stitching.md, tomography.md, lightsheet.md, filters.md, looking.md]
  - Data: [files.md, instruments.md, clusters.md]
  - Your own kernels: [kernels.md, dialect.md, gallery.md]
  - Reference: [options.md, python.md, cpp.md]
  - More: [migrating.md, performance.md, architecture.md, CONTRIBUTING.md, CHANGELOG.md]
