/* ATen's ops as ONNX's. A name stands for every overload, and for the form that works in place. The
 * first recipe that fits is taken. It must give PyTorch's values and gradients at every size. */
#include "engine/read/torch/hr-aten.h"

#define REAL(names, op)                                                                            \
  {                                                                                                \
    " " names " ", "self", "real(); " op "(@self)"                                                 \
  }
#define COMPARISON(names, op)                                                                      \
  {                                                                                                \
    " " names " ", "self other", op "(%self, %other)"                                              \
  }
#define LOGIC(names, op)                                                                           \
  { " logical_" names " ", "self other", op "(?self, ?other)" },                                   \
      { " __" names "__ __i" names "__ bitwise_" names " ", "self other",                          \
        "truth(); " op "(@self, @other)" },                                                        \
  {                                                                                                \
    " __" names "__ __i" names "__ bitwise_" names " ", "self other",                              \
        "Bitwise" op "(@self, @other)"                                                             \
  }
#define REDUCTION(names, check, op)                                                                \
  {                                                                                                \
    " " names " ", "self dim? keepdim=0", check op "(@self, #dim, keepdims=keepdim)"               \
  }
#define FILL(names, arguments, value)                                                              \
  {                                                                                                \
    " " names " ", arguments, "Expand(@" value ", #shape)"                                         \
  }
#define WINDOW                                                                                     \
  "kernel_shape=sides(kernel_size), strides=sides(either(stride, kernel_size)), "                  \
  "pads=twice(sides(padding)), "
#define CONVOLUTION                                                                                \
  "(@input, @weight, @bias, strides=sides(stride), pads=twice(sides(padding)), "                   \
  "dilations=sides(dilation), group=groups"
#define POOLS(name, arguments, recipe)                                                             \
  { " " name "1d ", arguments, "real(); rank(self, 3); " recipe },                                 \
      { " " name "2d ", arguments, "real(); rank(self, 4); " recipe },                             \
  {                                                                                                \
    " " name "3d ", arguments, "real(); rank(self, 5); " recipe                                    \
  }
#define VARIANCE                                                                                   \
  "real(); d = Sub(@self, ReduceMean(@self, #dim)); "                                              \
  "v = ReduceMean(Mul(d, d), #dim, keepdims=keepdim); "
#define SCORES                                                                                     \
  "on_cpu(); float32(); same(query, key, 1); "                                                     \
  "s = MatMul(Mul(@query, @scale(query, scale)), swap(@key, -1, -2)); "

const HrAtenRecipe hr_aten_table[] = {
  /* Copies and types. */
  { " alias alias_copy clone contiguous lift_fresh lift_fresh_copy _to_copy to type_as positive "
    "resolve_conj resolve_neg ",
    "self other?", "@self" },
  { " detach detach_copy ", "self", "detach(self)" },
  { " dropout feature_dropout alpha_dropout feature_alpha_dropout ", "input p train!", "input" },
  { " dropout ", "input p! train", "input" },
  { " copy ", "self src", "spread(@src)" },
  FILL ("fill", "self value", "value"),
  FILL ("zero zeros zeros_like new_zeros empty empty_like new_empty", "self? size?", "0"),
  FILL ("ones ones_like new_ones", "self? size?", "1"),
  FILL ("full full_like new_full", "self? size? fill_value", "fill_value"),
  { " scalar_tensor ", "s", "@s" },
  { " arange ", "start=0 end step=1", "whole([start, end, step]); Range(start, end, step)" },

  /* Shapes. */
  { " view view_copy _unsafe_view reshape reshape_as view_as flatten unflatten ravel squeeze ",
    "self size? other? start_dim? end_dim? dim? sizes?", "reshape(self)" },
  { " reshape ", "self shape", "reshape(self)" },
  { " unsqueeze ", "self dim", "Unsqueeze(self, #dim)" },
  { " expand expand_copy expand_as broadcast_to ", "self size? other?", "spread(self)" },
  { " broadcast_tensors ", "tensors", "spread_each(tensors)" },
  { " transpose swapdims ", "self dim0 dim1", "swap(self, dim0, dim1)" },
  { " swapaxes ", "self axis0 axis1", "swap(self, axis0, axis1)" },
  { " t ", "self", "swap(self, 0, -1)" },
  { " mT ", "self", "swap(self, -2, -1)" },
  { " numpy_T ", "self", "Transpose(self)" },
  { " permute permute_copy ", "self dims", "Transpose(self, perm=order(dims))" },
  { " movedim moveaxis ", "self source destination",
    "Transpose(self, perm=moved(source, destination))" },
  { " slice slice_copy ", "self dim=0 start=0 end=9223372036854775807 step=1",
    "slice(self, dim, start, end, step)" },
  { " narrow ", "self dim start length",
    "Slice(Slice(self, #start, #9223372036854775807, #dim), #0, #length, #dim)" },
  { " select select_copy ", "self dim index", "Gather(self, index, axis=dim)" },
  { " split split_with_sizes chunk unsafe_split unsafe_chunk ",
    "self split_size? split_sizes? chunks? dim=0", "split(self, dim)" },
  { " unbind ", "self dim=0", "unbind(self, dim)" },
  { " cat concat concatenate ", "tensors dim=0", "join(@filled(tensors), dim)" },
  { " stack ", "tensors dim=0", "join(raised(@tensors, dim), dim)" },
  { " repeat ", "self repeats", "rank(self, count(repeats)); Tile(self, #repeats)" },
  { " repeat_interleave ", "self repeats dim output_size?", "interleave(self, repeats, dim)" },
  { " flip ", "self dims", "flip(self, dims)" },
  { " roll ", "self shifts dims", "roll(self, shifts, dims)" },
  { " pad constant_pad_nd ", "self pad mode='constant' value=0",
    "Pad(self, #padding(pad), @value, mode=pad_mode(mode))" },
  { " pixel_shuffle ", "self upscale_factor",
    "rank(self, 4); DepthToSpace(self, blocksize=upscale_factor, mode='CRD')" },
  { " tril ", "self diagonal=0", "Trilu(self, diagonal, upper=0)" },
  { " triu ", "self diagonal=0", "Trilu(self, diagonal)" },

  /* Look-ups. */
  { " embedding ", "weight indices padding_idx=-1 scale_grad_by_freq! sparse!",
    "spare(Gather(weight, indices), indices, padding_idx)" },
  { " index_select ", "self dim index", "rank(index, 1); Gather(self, index, axis=dim)" },
  { " gather ", "self dim index sparse_grad!",
    "rank(index, rank_of(self)); GatherElements(self, index, axis=dim)" },
  { " index _unsafe_index ", "self indices", "index(self, indices)" },
  { " where ", "condition self other", "Where(?condition, @self, @other)" },
  { " masked_fill ", "self mask value", "Where(?mask, @value, self)" },

  /* Arithmetic. */
  { " add ", "self other alpha?", "number(); Add(@self, Mul(@other, @alpha))" },
  { " sub subtract ", "self other alpha?", "number(); Sub(@self, Mul(@other, @alpha))" },
  { " rsub ", "self other alpha?", "number(); Sub(@other, Mul(@self, @alpha))" },
  { " mul multiply ", "self other", "number(); Mul(@self, @other)" },
  { " mul multiply ", "self other", "And(@self, @other)" },
  { " div divide true_divide ", "self other rounding_mode!", "real(); Div(@self, @other)" },
  { " div divide floor_divide ", "self other rounding_mode='floor'",
    "integer(); is(rounding_mode, 'floor'); Div(Sub(@self, Mod(@self, @other)), @other)" },
  { " div divide ", "self other rounding_mode",
    "integer(); is(rounding_mode, 'trunc'); Div(@self, @other)" },
  { " remainder ", "self other", "integer(); Mod(@self, @other)" },
  { " pow ", "self exponent", "real(); Pow(@self, @exponent)" },
  { " square ", "self", "number(); Mul(@self, @self)" },
  { " addcmul ", "self tensor1 tensor2 value?",
    "real(); Add(@self, Mul(Mul(@tensor1, @value), @tensor2))" },
  { " neg negative ", "self", "signed(); Neg(self)" },
  { " abs absolute ", "self", "signed(); Abs(self)" },
  { " maximum max ", "self other", "number(); Max(@self, @other)" },
  { " minimum min ", "self other", "number(); Min(@self, @other)" },
  { " clamp clip clamp_min clamp_max ", "self min? max?",
    "number(); Clip(@self, @bound(min), @bound(max))" },
  { " rsqrt ", "self", "real(); Reciprocal(Sqrt(@self))" },
  REAL ("reciprocal", "Reciprocal"),
  REAL ("sqrt", "Sqrt"),
  REAL ("exp", "Exp"),
  REAL ("log", "Log"),
  REAL ("sin", "Sin"),
  REAL ("cos", "Cos"),
  REAL ("tan", "Tan"),
  REAL ("atan", "Atan"),
  REAL ("erf", "Erf"),
  REAL ("floor", "Floor"),
  REAL ("ceil", "Ceil"),
  REAL ("round", "Round"),
  COMPARISON ("eq", "Equal"),
  COMPARISON ("lt less", "Less"),
  COMPARISON ("le less_equal", "LessOrEqual"),
  COMPARISON ("gt greater", "Greater"),
  COMPARISON ("ge greater_equal", "GreaterOrEqual"),
  { " ne not_equal ", "self other", "Not(Equal(%self, %other))" },
  LOGIC ("and", "And"),
  LOGIC ("or", "Or"),
  LOGIC ("xor", "Xor"),
  { " logical_not ", "self", "Not(?self)" },
  { " bitwise_not ", "self", "truth(); Not(self)" },
  { " isnan ", "self", "has_reals(self); IsNaN(self)" },
  { " isinf ", "self", "has_reals(self); IsInf(self)" },

  /* Activations. */
  REAL ("relu", "Relu"),
  REAL ("sigmoid", "Sigmoid"),
  REAL ("tanh", "Tanh"),
  REAL ("silu", "Swish"),
  REAL ("mish", "Mish"),
  REAL ("hardswish", "HardSwish"),
  { " hardsigmoid ", "self", "HardSigmoid(self, alpha=0.16666666666666666, beta=0.5)" },
  { " gelu ", "self approximate='none'", "Gelu(self, approximate=approximate)" },
  { " leaky_relu ", "self negative_slope=0.01", "LeakyRelu(self, alpha=~negative_slope)" },
  { " elu ", "self alpha=1 scale=1 input_scale=1",
    "is(scale, 1); is(input_scale, 1); Elu(self, alpha=~alpha)" },
  { " softplus ", "self beta=1 threshold=20", "is(beta, 1); is(threshold, 20); Softplus(self)" },
  { " hardtanh ", "self min_val=-1 max_val=1", "real(); Clip(self, @min_val, @max_val)" },
  { " relu6 ", "self", "real(); Clip(self, @0, @6)" },
  { " softmax _softmax ", "self dim half_to_float?", "Softmax(@self, axis=dim)" },
  { " log_softmax _log_softmax ", "self dim half_to_float?", "LogSoftmax(@self, axis=dim)" },

  /* Reductions. */
  REDUCTION ("sum", "number(); ", "ReduceSum"),
  REDUCTION ("mean", "real(); ", "ReduceMean"),
  REDUCTION ("amax", "number(); ", "ReduceMax"),
  REDUCTION ("amin", "number(); ", "ReduceMin"),
  REDUCTION ("logsumexp", "real(); ", "ReduceLogSumExp"),
  { " max ", "self", "number(); ReduceMax(self, keepdims=0)" },
  { " min ", "self", "number(); ReduceMin(self, keepdims=0)" },
  { " any ", "self dim? keepdim=0", "ReduceMax(?self, #some(dim), keepdims=keepdim)" },
  { " all ", "self dim? keepdim=0", "ReduceMin(?self, #some(dim), keepdims=keepdim)" },
  { " argmax ", "self dim keepdim=0", "ArgMax(self, axis=dim, keepdims=keepdim)" },
  { " argmin ", "self dim keepdim=0", "ArgMin(self, axis=dim, keepdims=keepdim)" },
  { " max ", "self dim keepdim=0", "at = ArgMax(self, axis=dim); pick(self, at, dim, keepdim)" },
  { " min ", "self dim keepdim=0", "at = ArgMin(self, axis=dim); pick(self, at, dim, keepdim)" },
  { " var ", "self dim? correction=1 unbiased=1 keepdim=0",
    "float32(); " VARIANCE "n = @Div(Size(self), Max(Size(v), 1)); "
    "Mul(v, Div(n, Max(Sub(n, Mul(@correction, @unbiased)), @0)))" },
  { " cumsum ", "self dim", "number(); CumSum(@self, dim)" },
  { " diff ", "self n=1 dim=-1 prepend",
    "number(); is(n, 1); x = join([@prepend, @self], dim); "
    "Sub(Slice(x, #1, #9223372036854775807, #dim), Slice(x, #0, #-1, #dim))" },

  /* Layers. */
  { " linear ", "input weight bias?",
    "real(); rank(weight, 2); Add(MatMul(@input, swap(@weight, 0, 1)), @bias)" },
  { " matmul mm bmm ", "self other? mat2?", "real(); MatMul(@self, @either(other, mat2))" },
  { " addmm ", "self mat1 mat2 beta=1 alpha?",
    "real(); is(beta, 1); Add(Mul(MatMul(@mat1, @mat2), @alpha), @self)" },
  { " baddbmm ", "self batch1 batch2 beta=1 alpha?",
    "real(); is(beta, 1); Add(Mul(MatMul(@batch1, @batch2), @alpha), @self)" },
  { " baddbmm ", "self batch1 batch2 beta alpha?",
    "real(); is(beta, 0); Mul(MatMul(@batch1, @batch2), @alpha)" },
  { " outer ", "self vec2", "real(); Mul(Unsqueeze(@self, #1), @vec2)" },
  { " einsum ", "equation tensors path?", "real(); Einsum(@tensors, equation=spelt(equation))" },
  { " conv1d conv2d conv3d convolution ",
    "input weight bias? stride=1 padding=0 dilation=1 groups=1 transposed! output_padding?",
    "real(); rank(input, rank_of(weight)); Conv" CONVOLUTION ")" },
  { " conv_transpose1d conv_transpose2d conv_transpose3d convolution ",
    "input weight bias? stride=1 padding=0 dilation=1 groups=1 transposed=1 output_padding=0",
    "real(); is(transposed, 1); rank(input, rank_of(weight)); ConvTranspose" CONVOLUTION
    ", output_padding=sides(output_padding))" },
  POOLS ("max_pool", "self kernel_size stride? padding=0 dilation=1 ceil_mode=0",
         "MaxPool(self, " WINDOW "dilations=sides(dilation), ceil_mode=ceil_mode)"),
  POOLS ("avg_pool",
         "self kernel_size stride? padding=0 ceil_mode=0 count_include_pad=1 divisor_override!",
         "AveragePool(self, " WINDOW "ceil_mode=ceil_mode, count_include_pad=count_include_pad)"),
  POOLS ("adaptive_avg_pool", "self output_size", "adapt(self, sides(output_size))"),
  { " upsample_nearest1d upsample_nearest2d upsample_nearest3d ",
    "input output_size! scale_factors",
    "real(); Resize(input, none, factors(scale_factors), mode='nearest', nearest_mode='floor', "
    "coordinate_transformation_mode='asymmetric')" },
  { " upsample_linear1d upsample_bilinear2d upsample_trilinear3d ",
    "input output_size! align_corners scale_factors",
    "float32(); Resize(input, none, factors(scale_factors), mode='linear', "
    "coordinate_transformation_mode=corners(align_corners))" },
  { " upsample_linear1d upsample_bilinear2d upsample_trilinear3d ",
    "input output_size align_corners scale_factors!",
    "float32(); Resize(input, none, none, #shape, mode='linear', "
    "coordinate_transformation_mode=corners(align_corners))" },
  { " layer_norm ", "input normalized_shape weight? bias? eps=0.00001",
    "LayerNormalization(%input, or_else(%weight, %1, #normalized_shape), %bias, "
    "axis=last(normalized_shape), epsilon=~eps)" },
  { " rms_norm ", "input normalized_shape weight? eps",
    "RMSNormalization(%input, or_else(%weight, %1, #normalized_shape), "
    "axis=last(normalized_shape), epsilon=~eps)" },
  { " group_norm ", "input num_groups weight? bias? eps=0.00001",
    "c = #channels(); GroupNormalization(%input, or_else(%weight, %1, c), or_else(%bias, %0, c), "
    "num_groups=num_groups, epsilon=~eps)" },
  { " instance_norm ",
    "input weight? bias? running_mean! running_var! use_input_stats momentum eps",
    "c = #channels(); "
    "InstanceNormalization(%input, or_else(%weight, %1, c), or_else(%bias, %0, c), epsilon=~eps)" },
  { " batch_norm ", "input weight? bias? running_mean running_var training! momentum eps",
    "c = #channels(); BatchNormalization(%input, or_else(%weight, %1, c), or_else(%bias, %0, c), "
    "%running_mean, %running_var, epsilon=~eps)" },
  { " scaled_dot_product_attention ",
    "query key value attn_mask? dropout_p! is_causal=0 scale? enable_gqa?",
    "rank(query, 4); rank(key, 4); rank(value, 4); same(query, key, 0); same(key, value, 0); "
    "same(key, value, 1); fewer_heads(key, query); "
    "Attention(@query, @key, @value, mask(attn_mask, key), is_causal=is_causal, "
    "scale=~nonzero(scale))" },
  /* On the CPU, PyTorch spells out an attention that has dropout. */
  { " scaled_dot_product_attention ", "query key value attn_mask! dropout_p is_causal! scale?",
    SCORES "MatMul(dropout(Softmax(s), dropout_p), @value)" },
  { " scaled_dot_product_attention ", "query key value attn_mask? dropout_p is_causal=0 scale?",
    SCORES "m = bias(attn_mask, is_causal, s); blind = Equal(ReduceMax(m, #-1), @-inf); "
           "p = Softmax(Add(s, Where(blind, @0, m))); "
           "Where(blind, @0, MatMul(dropout(p, dropout_p), @value))" },

  /* Losses. The labels are counted first, so that a loop over the logits has one result. */
  { " cross_entropy_loss ", "self target weight! reduction=1 ignore_index=-100 label_smoothing!",
    "float32(); is(reduction, 1); classes(self, target); "
    "n = ReduceSum(@Not(Equal(%target, %ignore_index)), keepdims=0); "
    "Div(SoftmaxCrossEntropyLoss(@self, target, reduction='sum', ignore_index=ignore_index), n)" },
  { " cross_entropy_loss ", "self target weight? reduction=1 ignore_index=-100 label_smoothing!",
    "classes(self, target); SoftmaxCrossEntropyLoss(@self, target, @weight, "
    "reduction=reduction(reduction), ignore_index=ignore_index)" },
  { " nll_loss nll_loss_nd nll_loss2d ", "self target weight? reduction=1 ignore_index=-100",
    "classes(self, target); NegativeLogLikelihoodLoss(@self, target, @weight, "
    "reduction=reduction(reduction), ignore_index=ignore_index)" },
  { " mse_loss ", "self target reduction=1",
    "is(reduction, 1); d = Sub(@self, @target); ReduceMean(Mul(d, d), keepdims=0)" },
  { NULL },
};
