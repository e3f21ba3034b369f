def choose(config, problem, device):
    return config.with_defaults(
        warpgroup_filters=64,
        images=16,
        pixels=1,
        block_k=64,
        warpgroups_m=1,
        warpgroups_n=1,
        stages=3,
        blocks_per_sm=1,
        unroll_width=False,
        cluster=1,
        resident_filter=False,
    )


def search_space(problem, device):
    return {}
