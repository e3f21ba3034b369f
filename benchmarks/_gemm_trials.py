"""TEMPORARY, never committed: source variants of the staged GEMM on a few tiles."""
import dataclasses, sys, time
sys.path.insert(0, ".")
from explorer import Gemm, ReshapedGemm
from explorer.core.planning import make_plan

CALL = "      tile.add_outer_product(operands[k % 2].a, operands[k % 2].b);\n"
COL = """#pragma unroll
      for (int j = 0; j < N0; ++j)
#pragma unroll
        for (int t = 0; t < M0; ++t) { int i = j % 2 ? M0 - 1 - t : t; tile.sums[i][j] += operands[k % 2].a[i] * operands[k % 2].b[j]; }
"""
def vary(kernel, flags):
    s, constants = kernel.code, dict(kernel.constants)
    if "S" in flags: s = s.replace(CALL, "      __syncwarp();\n" + CALL)
    if "C" in flags: s = s.replace(CALL, COL)
    if "B" in flags: constants["BAND"] = 1
    if "1" in flags: constants["MIN_BLOCKS"] = max(1, constants["MIN_BLOCKS"] - 1)
    if "R" in flags:
        i = s.index("#pragma unroll\n    for (int k = 0; k < K0; ++k) {")
        j = s.index("  write_tile(tile, seat")
        body = s[i:j]
        one = body[body.index("      operands[(k + 1)"):body.rindex("    }\n  }")]
        rolled = "#pragma unroll 1\n for (int kk = 0; kk < K0 - 2; kk += 2) {\n#pragma unroll\n for (int k = 0; k < 2; ++k) {\n" + one.replace("(k + 1) % K0", "kk + k + 1") + "}}\n"
        s = s[:i] + rolled + body.replace("int k = 0; k < K0", "int k = K0 - 2; k < K0") + s[j:]
    return dataclasses.replace(kernel, text=s, constants=tuple(constants.items()))

def plan_of(problem, spec, flags, device):
    v, *numbers = spec.split(",")
    names = ("m0", "n0", "k0", "v0", "h0", "split_k", "stages")
    config = ReshapedGemm(staged=True, variant={"o": "only_rhs", "r": "reshaped"}[v], **dict(zip(names, map(int, numbers))))
    plan = make_plan(problem, config, device)[1]
    main = dataclasses.replace(plan.main_stage, kernel=vary(plan.main_stage.kernel, flags))
    return dataclasses.replace(plan, stages=(*plan.stages[:-1], main))

BIG = "r,8,8,16,16,16,1,3 o,8,8,16,16,16,1,3 r,8,16,8,16,8,1,4 r,8,16,16,16,8,1,3 o,8,16,16,16,16,1,3 r,8,16,16,32,8,1,3 r,8,8,16,16,8,1,3".split()
MID = "o,8,8,16,8,16,4,3 o,8,8,16,8,16,2,3 o,8,16,16,8,8,4,3 o,8,8,8,16,8,2,3".split()
FLAGS = ("-", "S", "C", "CS")
TRIALS = [(Gemm(m=4096, n=4096, k=4096), s, f) for s in BIG for f in FLAGS + ("B",) * (s == BIG[0])]
TRIALS += [(Gemm(m=1024, n=1024, k=1024), s, f) for s in MID for f in FLAGS]
TRIALS += [(Gemm(m=784, n=512, k=1152), s, "-") for s in "o,8,8,8,8,8,4,3 o,8,8,16,8,8,4,3 o,8,8,8,8,8,8,3 o,8,4,16,8,16,2,3 o,8,4,8,8,16,4,3 o,8,8,8,4,8,4,3 o,4,8,16,28,4,2,3 o,4,4,16,28,8,2,3 o,4,4,8,28,8,4,3".split() if s != "o,4,8,16,28,4,2,3"]
TRIALS += [(Gemm(m=12544, n=64, k=147), s, "-") for s in "o,8,4,8,4,16,1,4 o,4,4,16,8,16,1,4 o,4,4,16,24,16,1,4 o,4,4,16,24,16,1,5 o,4,8,16,8,8,2,3 o,8,8,4,12,8,4,5 o,8,8,8,12,8,4,5 o,8,4,8,12,16,2,5 o,8,4,16,12,16,1,5".split()]

if __name__ == "__main__":
    from explorer.runtime.compiler import compile_kernel, compile_many
    from explorer.runtime.driver import attached_gpu
    from explorer.runtime.worker import worker
    gpu = attached_gpu()
    plans = [plan_of(*trial, gpu) for trial in TRIALS]
    compile_many(list({s.kernel for p in plans for s in p.stages}), gpu.arch)
    started = time.time()
    for (problem, spec, flags), plan in zip(TRIALS, plans):
        if time.time() - started > 60: break
        try:
            got = worker().measure(plan, ReshapedGemm.workload(problem))
            stages = [round(t.microseconds, 1) for t in got.stage_timings if t]
            print(problem.m, spec, flags, compile_kernel(plan.main_stage.kernel, gpu.arch).registers, f"{got.timing.microseconds:.1f}", stages, flush=True)
        except Exception as error:
            print(problem.m, spec, flags, "FAILED", str(error)[:200], flush=True)
