"""The command without ggml. With it, GGUF is tested among the engines."""

import struct


def test_gguf_is_refused_with_the_remedy(tensorvigil, tmp_path):
    path = tmp_path / "model.gguf"
    path.write_bytes(b"GGUF" + struct.pack("<IQQ", 3, 0, 0))
    for named in (path, tmp_path):
        error = tensorvigil("inspect", named, status=2).stderr
        assert "model.gguf" in error
        assert "built without ggml" in error
        assert "TENSORVIGIL_COMMAND_GGML" in error
