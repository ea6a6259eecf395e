"""The site. Its source is the whole repository, so that a relative link means the same in both."""

import runpy
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT))

project = "jaxops"
release = runpy.run_path(str(ROOT / "jaxops/core/version.py"))["__version__"]

extensions = [
    "myst_nb",
    "sphinx.ext.autodoc",
    "sphinx.ext.napoleon",
    "sphinx_external_toc",
    "scripts.api_pages",
]

include_patterns = ["README.md", "CHANGELOG.md", "docs/**", "notebooks/*.ipynb"]
exclude_patterns = [".*", "build"]
external_toc_path = "docs/toc.yml"

myst_heading_anchors = 4
nb_execution_mode = "off"
smartquotes = False  # it would turn the `--` of an option into a dash

default_role = "literal"
autodoc_typehints = "none"
napoleon_custom_sections = ["Limits"]
napoleon_use_ivar = True
toc_object_entries_show_parents = "hide"

html_theme = "sphinx_book_theme"
html_title = f"jaxops {release}"
html_theme_options = {
    "show_toc_level": 2,
    "use_download_button": False,
    "footer_content_items": [],
    "navbar_persistent": [],  # the sidebar has a search box already
}
html_static_path = ["static"]
html_css_files = ["style.css"]
html_copy_source = False
