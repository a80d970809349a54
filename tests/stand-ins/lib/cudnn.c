#include "tests/stand-ins/stand-in.h"

#define RANK 5

enum
{
  BAD_PARAMETER = 2000,
  NOT_SUPPORTED = 3000,
};

/* One of four axes has a fifth of size 1. */
typedef struct
{
  int type, rank, dims[RANK], strides[RANK];
} Tensor;

typedef struct
{
  int rank, pads[3], strides[3], dilations[3], groups, math;
} Window;

typedef struct
{
  Tensor in, filter, out;
  Window window;
  gpointer x, w, y, workspace;
  size_t workspace_bytes;
  float alpha, beta;
} Convolution;

#define LIFE(create, destroy, Type)                                                                \
  int create (gpointer *made)                                                                      \
  {                                                                                                \
    *made = g_malloc0 (sizeof (Type));                                                             \
    return 0;                                                                                      \
  }                                                                                                \
  int destroy (gpointer made)                                                                      \
  {                                                                                                \
    g_free (made);                                                                                 \
    return 0;                                                                                      \
  }

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
LIFE (cudnnCreate, cudnnDestroy, gpointer)
LIFE (cudnnCreateTensorDescriptor, cudnnDestroyTensorDescriptor, Tensor)
LIFE (cudnnCreateFilterDescriptor, cudnnDestroyFilterDescriptor, Tensor)
LIFE (cudnnCreateConvolutionDescriptor, cudnnDestroyConvolutionDescriptor, Window)
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

int
cudnnSetStream (gpointer handle, gpointer stream)
{
  *(gpointer *) handle = stream;
  return 0;
}

int
cudnnSetTensorNdDescriptor (gpointer tensor, int type, int rank, const int *dims,
                            const int *strides)
{
  Tensor *self = tensor;

  REQUIRE (rank == 4 || rank == 5, BAD_PARAMETER);
  REQUIRE (type == HR_CUDNN_F32 || type == HR_CUDNN_F16 || type == HR_CUDNN_BF16, BAD_PARAMETER);
  *self = (Tensor){ type == HR_CUDNN_BF16 ? HR_CUDA_BF16 : type, rank, { [4] = 1 } };
  for (int i = 0; i < rank; i++)
    {
      REQUIRE (dims[i] > 0 && strides[i] > 0, BAD_PARAMETER);
      self->dims[i] = dims[i];
      self->strides[i] = strides[i];
    }
  return 0;
}

int
cudnnSetFilterNdDescriptor (gpointer filter, int type, int format, int rank, const int *dims)
{
  int strides[RANK] = { 0 }, stride = format == HR_CUDNN_CHANNELS_LAST ? dims[1] : 1;

  for (int i = rank - 1; i > 1; stride *= dims[i--])
    strides[i] = stride;
  strides[1] = format == HR_CUDNN_CHANNELS_LAST ? 1 : stride;
  strides[0] = format == HR_CUDNN_CHANNELS_LAST ? stride : stride * dims[1];
  return cudnnSetTensorNdDescriptor (filter, type, rank, dims, strides);
}

int
cudnnSetConvolutionNdDescriptor (gpointer conv, int rank, const int *pads, const int *strides,
                                 const int *dilations, int mode, int compute_type)
{
  Window *self = conv;

  REQUIRE (rank >= 2 && rank <= 3 && mode == HR_CUDNN_CORRELATION && compute_type == HR_CUDNN_F32,
           BAD_PARAMETER);
  *self = (Window){ rank, .strides[2] = 1, .dilations[2] = 1, .groups = 1 };
  for (int i = 0; i < rank; i++)
    {
      REQUIRE (pads[i] >= 0 && strides[i] > 0 && dilations[i] > 0, BAD_PARAMETER);
      self->pads[i] = pads[i];
      self->strides[i] = strides[i];
      self->dilations[i] = dilations[i];
    }
  return 0;
}

int
cudnnSetConvolutionGroupCount (gpointer conv, int groups)
{
  ((Window *) conv)->groups = groups;
  return 0;
}

int
cudnnSetConvolutionMathType (gpointer conv, int math)
{
  ((Window *) conv)->math = math;
  return 0;
}

/* The better two are of no use: one failed, and one wants too much. */
int
cudnnGetConvolutionForwardAlgorithm_v7 (gpointer handle, gpointer in, gpointer filter,
                                        gpointer conv, gpointer out, int wanted, int *count,
                                        HrCudnnChoice *choices)
{
  const HrCudnnChoice all[] = { { 3, NOT_SUPPORTED }, { 2 }, { 1 } };

  *count = MIN (wanted, (int) G_N_ELEMENTS (all));
  memcpy (choices, all, *count * sizeof *all);
  return 0;
}

int
cudnnGetConvolutionForwardWorkspaceSize (gpointer handle, gpointer in, gpointer filter,
                                         gpointer conv, gpointer out, int algorithm, size_t *bytes)
{
  *bytes = algorithm == 2 ? (size_t) 1 << 40 : 1024;
  return 0;
}

/* Sets @at to position @index of @dims, and returns what is left of that. */
static gint64
unravel (gint64 index, const int *dims, int count, gint64 *at)
{
  for (int i = count - 1; i >= 0; index /= dims[i--])
    at[i] = index % dims[i];
  return index;
}

static gint64
locate (const Tensor *tensor, const gint64 *at)
{
  gint64 offset = 0;

  for (int i = 0; i < RANK; i++)
    {
      if (at[i] < 0 || at[i] >= tensor->dims[i])
        return -1;
      offset += at[i] * tensor->strides[i];
    }
  return offset;
}

static void
convolve (gpointer data)
{
  const Convolution *c = data;
  const Window *window = &c->window;
  int type = c->out.type;
  gint64 to[RANK], tap[RANK], from[RANK];

  memset (c->workspace, 0xff, c->workspace_bytes);
  for (gint64 index = 0; unravel (index, c->out.dims, RANK, to) == 0; index++)
    {
      double total = 0;

      tap[0] = to[1];
      from[0] = to[0];
      for (gint64 term = 0; unravel (term, c->filter.dims + 1, RANK - 1, tap + 1) == 0; term++)
        {
          from[1] = to[1] / (c->out.dims[1] / window->groups) * c->filter.dims[1] + tap[1];
          for (int i = 0; i < 3; i++)
            from[2 + i] = to[2 + i] * window->strides[i] + tap[2 + i] * window->dilations[i] -
                          window->pads[i];
          if (locate (&c->in, from) >= 0)
            total += (double) stand_in_load (c->x, type, locate (&c->in, from)) *
                     stand_in_load (c->w, type, locate (&c->filter, tap));
        }
      total = c->alpha * total +
              (c->beta != 0 ? c->beta * stand_in_load (c->y, type, locate (&c->out, to)) : 0);
      stand_in_store (c->y, type, locate (&c->out, to), (float) total);
    }
}

static gboolean
is_owned (const Tensor *tensor, gconstpointer data)
{
  gint64 last[RANK];

  for (int i = 0; i < RANK; i++)
    last[i] = tensor->dims[i] - 1;
  return stand_in_owns (data, (locate (tensor, last) + 1) * (tensor->type == HR_CUDA_F32 ? 4 : 2));
}

int
cudnnConvolutionForward (gpointer handle, const float *alpha, gpointer in, gpointer x,
                         gpointer filter, gpointer w, gpointer conv, int algorithm,
                         gpointer workspace, size_t workspace_bytes, const float *beta,
                         gpointer out, gpointer y)
{
  Convolution c = { *(Tensor *) in,
                    *(Tensor *) filter,
                    *(Tensor *) out,
                    *(Window *) conv,
                    x,
                    w,
                    y,
                    workspace,
                    workspace_bytes,
                    *alpha,
                    *beta };

  /* A caller would fall back on its own kernels, and hide these mistakes. */
  g_assert (algorithm == 1 && workspace_bytes >= 1024 &&
            stand_in_owns (workspace, (gint64) workspace_bytes));
  g_assert (c.in.rank == c.window.rank + 2 && c.out.rank == c.in.rank &&
            c.filter.rank == c.in.rank);
  g_assert (c.in.dims[0] == c.out.dims[0] && c.in.dims[1] == c.filter.dims[1] * c.window.groups &&
            c.out.dims[1] == c.filter.dims[0]);
  g_assert (c.out.type != HR_CUDA_F32 || c.window.math == HR_CUDNN_NO_TENSOR_CORES);
  g_assert (is_owned (&c.in, x) && is_owned (&c.filter, w) && is_owned (&c.out, y));
  for (int i = 0; i < 3; i++)
    g_assert_cmpint (c.out.dims[2 + i], ==,
                     1 + (c.in.dims[2 + i] + 2 * c.window.pads[i] -
                          (c.filter.dims[2 + i] - 1) * c.window.dilations[i] - 1) /
                             c.window.strides[i]);
  if (c.out.type == HR_CUDA_BF16 && stand_in_get_architecture () < 80)
    return NOT_SUPPORTED;
  return stand_in_submit (*(gpointer *) handle, "convolution", convolve, &c, sizeof c);
}
