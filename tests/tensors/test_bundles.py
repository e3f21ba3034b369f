import pytest

from explorer.errors import ExplorerError
from explorer.tensors.bundles import Bundle
from tests.references import integers


@pytest.mark.reference
def test_every_offset_and_total_is_upstreams(reference):
    for row in reference("workspace_bundle.csv"):
        bundle = Bundle(integers(row["sizes"]), int(row["alignment"]))
        assert bundle.offsets(int(row["base_address"])) == integers(row["offsets"]), row
        assert bundle.total_bytes == int(row["total_bytes"]), row


def test_a_negative_size_is_refused():
    with pytest.raises(ExplorerError, match="sizes=-1"):
        Bundle([4, -1])
