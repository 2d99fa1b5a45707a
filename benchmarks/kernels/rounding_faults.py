"""The faults that only finite precision or range makes fail.

A fault's cause is "rounding" if, on its witness, its outputs and gradients would equal the
reference's were every floating-point operation and every cast to a floating-point dtype exact and
unlimited in range, with integers still wrapping around. If they would still differ or be undefined,
the cause is "formula", and the fault is not listed here.

The labels are model-labelled from the kernels' source, without sight of fuzzops's verdicts.
"""

ROUNDING_FAULTS: dict[str, str] = {
    "matmul/accumulates_in_input_dtype": "accumulator rounded to bfloat16",
    "dense/rounds_before_bias": "product rounded to bfloat16 before the bias cancels it",
    "layer_norm/one_pass_variance": "mean square and squared mean cancel",
    "moments/narrows_before_dividing": "sum of squares overflows float16",
    "masked_softmax/maximum_includes_masked": "unmasked weights underflow",
    "logsumexp/maximum_starts_at_zero": "unshifted exponential underflows",
    "softplus/relies_on_float32_threshold": "exponential overflows float16",
    "swiglu/sigmoid_from_positive_exponent": "exponential overflows float32",
    "cumsum/carry_in_input_dtype": "carry rounded to bfloat16",
    "cumsum/exclusive_by_subtraction": "small prefix absorbed by the term then subtracted",
    "rotary/positions_in_input_dtype": "positions rounded to bfloat16",
    "argmax/index_in_input_dtype": "index rounded to bfloat16",
    "embedding_bag/sums_in_input_dtype": "running sums rounded to bfloat16",
    "group_norm/channel_sums_in_input_dtype": "sum of squares overflows float16",
    "adamw/beta_in_float16": "beta2 rounded to float16",
    "segment_sum/ids_compared_in_input_dtype": "distinct ids round to the same bfloat16",
    "segment_sum/narrow_running_sums": "running sums rounded to bfloat16",
    "average_pool/prefix_sum_differences": "prefix sums cancel",
    "squared_distances/expands_the_square": "squared norms and cross term cancel",
    "log_cumsum_exp/one_maximum_per_chunk": "early terms underflow under a later maximum",
    "log_cumsum_exp/masks_after_exp": "masked exponential overflows, so the gradient is 0 * inf",
    "log_cumsum_exp/maximum_starts_at_zero": "unshifted exponential underflows",
}
