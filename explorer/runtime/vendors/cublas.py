"""cuBLAS on a Gemm, summing in float32 and never in TF32."""

from ctypes import c_longlong, c_size_t, c_void_p
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from explorer.algorithms.gemm.workload import matrix_shapes
from explorer.core.arguments import PERSISTENT
from explorer.core.gemm import Gemm
from explorer.core.plan import Tensor
from explorer.runtime.buffers import Footprint
from explorer.runtime.references import Data, Reference
from explorer.runtime.session import Session
from explorer.runtime.vendors.contest import Contender, Interface, Ways
from explorer.runtime.vendors.libraries import Library, float_pointer, text_from

if TYPE_CHECKING:
    from explorer.runtime.gpu import Addresses, Call

_TYPES = {"float32": 0, "float16": 2}  # cudaDataType
_ALGORITHMS = {"its heuristic's choice": -1, "autotuned": 999}  # cublasGemmAlgo_t
_COMPUTE_32F = 68
_DISALLOW_REDUCED_PRECISION_REDUCTION = 16
_NOT_TRANSPOSED = 0
_WORKSPACE_BYTES = 32 * 2**20  # what NVIDIA recommends for Hopper. With none, a graph gets slower kernels


@dataclass(frozen=True)
class Cublas(Interface):
    library = "cuBLAS"
    problem: Gemm

    @property
    def detail(self) -> str:
        return "float32, TF32 off" if self.problem.dtype == "float32" else "float16 with float32 sums"

    def ways(self, session: Session, reference: Reference) -> Ways:
        if "cublas" not in session.libraries:
            session.libraries["cublas"] = self._open(session.gpu.stream.ptr)
        if self.problem.beta:
            reference = reference.derived("cublas", _in_place)
        shapes, dtype = matrix_shapes(self.problem), self.problem.dtype
        tensors = (
            Tensor("a", dtype, shapes["a"]),
            Tensor("b", dtype, shapes["b"], is_constant=True),
            Tensor("output", dtype, shapes["output"], is_input=bool(self.problem.beta), is_output=True),
        )
        cublas, handle = session.libraries["cublas"]
        footprint = Footprint(tensors, persistent_bytes=_WORKSPACE_BYTES)
        return {
            name: partial(Contender, reference, footprint, partial(self._bind, cublas, handle, number))
            for name, number in _ALGORITHMS.items()
        }

    @staticmethod
    def _open(stream: int) -> tuple[Library, c_void_p]:
        cublas = Library("cublas", lambda raw, status: text_from(raw.cublasGetStatusName, status))
        handle = cublas.create("cublasCreate_v2")
        cublas.call("cublasSetStream_v2", handle, c_void_p(stream))
        return cublas, handle

    def _bind(self, cublas: Library, handle: c_void_p, algorithm: int, addresses: "Addresses") -> "Call":
        problem = self.problem
        m, n, k, is_batched = problem.m, problem.n, problem.k, problem.batch > 1

        def matrix(name: str, rows: int, columns: int) -> list[object]:
            described = [c_void_p(addresses[name]), _TYPES[problem.dtype], columns]
            return [*described, c_longlong(rows * columns)] if is_batched else described

        # cuBLAS is column-major, where a row-major A·B is B·A with no transposing.
        arguments = (
            *(handle, _NOT_TRANSPOSED, _NOT_TRANSPOSED, n, m, k),
            *(float_pointer(problem.alpha), *matrix("b", k, n), *matrix("a", m, k)),
            *(float_pointer(problem.beta), *matrix("output", m, n)),
            *([problem.batch] if is_batched else []),
            *(_COMPUTE_32F, algorithm),
        )
        math_mode = _DISALLOW_REDUCED_PRECISION_REDUCTION if problem.dtype == "float16" else 0

        def call() -> None:
            cublas.call("cublasSetMathMode", handle, math_mode)
            cublas.call(
                "cublasSetWorkspace_v2", handle, c_void_p(addresses[PERSISTENT]), c_size_t(_WORKSPACE_BYTES)
            )
            cublas.call("cublasGemmStridedBatchedEx" if is_batched else "cublasGemmEx", *arguments)

        return call


def _in_place(data: Data) -> Data:
    """cuBLAS adds to C where it lies."""
    inputs, expected = data
    return {**inputs, "output": inputs["c"]}, expected
