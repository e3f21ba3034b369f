"""A config's source and page as one zip file, for the dashboard's download."""

import io
import zipfile

from explorer.core.report import Report
from explorer.export.page import page_text
from explorer.export.source import MANIFEST, manifest, source_files, why_no_source
from explorer.tuning.triton_configs import as_triton


def export_archive(report: Report) -> tuple[str, bytes]:
    """Its name and content. A config that is sizes only gets just the page, and Triton's its `triton.Config` too."""
    files = {} if why_no_source(report) else source_files(report)
    if files:
        files[MANIFEST] = manifest(files, {})
    if report.is_triton:
        files["config.py"] = (
            f"import triton\nimport triton.language as tl\n\nconfig = {as_triton(report)}\n".encode()
        )
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in {**files, "report.html": page_text(report).encode(errors="replace")}.items():
            archive.writestr(name, data)
    return "tile-explorer-export.zip", content.getvalue()
