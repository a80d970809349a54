#include "tests/stand-ins/stand-in.h"

#define MAX_BATCHES 65535
#define LEAST_WORKSPACE (16 << 10)

enum
{
  NOT_INITIALISED = 1,
  INVALID_VALUE = 7,
  NOT_SUPPORTED = 15,
};

typedef struct
{
  gpointer stream, workspace;
  size_t workspace_bytes;
} Handle;

typedef struct
{
  gpointer data;
  gint64 row, column, batch;
} Matrix;

typedef struct
{
  Handle handle;
  int type, m, n, k, batches;
  float alpha, beta;
  Matrix a, b, c;
} Product;

int
cublasCreate_v2 (gpointer *handle)
{
  REQUIRE (stand_in_get_architecture () != 0, NOT_INITIALISED);
  *handle = g_new0 (Handle, 1);
  return 0;
}

int
cublasDestroy_v2 (gpointer handle)
{
  g_free (handle);
  return 0;
}

/* That forgets the workspace. */
int
cublasSetStream_v2 (gpointer handle, gpointer stream)
{
  *(Handle *) handle = (Handle){ stream };
  return 0;
}

int
cublasSetMathMode (gpointer handle, int mode)
{
  REQUIRE (mode == HR_CUBLAS_SUM_IN_FULL, INVALID_VALUE);
  return 0;
}

int
cublasSetWorkspace_v2 (gpointer handle, gpointer workspace, size_t bytes)
{
  REQUIRE ((guintptr) workspace % 256 == 0 && stand_in_owns (workspace, (gint64) bytes),
           INVALID_VALUE);
  *(Handle *) handle = (Handle){ ((Handle *) handle)->stream, workspace, bytes };
  return 0;
}

static gint64
locate (const Matrix *matrix, gint64 batch, gint64 row, gint64 column)
{
  return batch * matrix->batch + row * matrix->row + column * matrix->column;
}

static void
multiply (gpointer data)
{
  const Product *p = data;

  memset (p->handle.workspace, 0xff, p->handle.workspace_bytes);
  for (int batch = 0; batch < p->batches; batch++)
    for (int j = 0; j < p->n; j++)
      for (int i = 0; i < p->m; i++)
        {
          gint64 at = locate (&p->c, batch, i, j);
          double total = 0;

          for (int l = 0; l < p->k; l++)
            total += (double) stand_in_load (p->a.data, p->type, locate (&p->a, batch, i, l)) *
                     stand_in_load (p->b.data, p->type, locate (&p->b, batch, l, j));
          stand_in_store (
              p->c.data, p->type, at,
              (float) (p->alpha * total +
                       (p->beta != 0 ? p->beta * stand_in_load (p->c.data, p->type, at) : 0)));
        }
}

static gboolean
is_sound (const Product *p, const Matrix *matrix, int rows, int columns)
{
  gint64 size = p->type == HR_CUDA_F32 ? 4 : 2;

  return (guintptr) matrix->data % size == 0 && matrix->batch >= 0 &&
         stand_in_owns (matrix->data,
                        size * (1 + locate (matrix, p->batches - 1, rows - 1, columns - 1)));
}

int
cublasGemmStridedBatchedEx (gpointer handle, int a_transposed, int b_transposed, int m, int n,
                            int k, const float *alpha, gpointer a, int a_type, int a_leading,
                            long long a_stride, gpointer b, int b_type, int b_leading,
                            long long b_stride, const float *beta, gpointer c, int c_type,
                            int c_leading, long long c_stride, int batches, int compute_type,
                            int algorithm)
{
  Product p = {
    *(Handle *) handle,
    c_type,
    m,
    n,
    k,
    batches,
    *alpha,
    *beta,
    { a, a_transposed ? a_leading : 1, a_transposed ? 1 : a_leading, a_stride },
    { b, b_transposed ? b_leading : 1, b_transposed ? 1 : b_leading, b_stride },
    { c, 1, c_leading, c_stride },
  };

  REQUIRE (m > 0 && n > 0 && k > 0 && batches > 0 && batches <= MAX_BATCHES, INVALID_VALUE);
  REQUIRE (a_leading >= (a_transposed ? k : m) && b_leading >= (b_transposed ? n : k) &&
               c_leading >= m,
           INVALID_VALUE);
  REQUIRE (a_type == c_type && b_type == c_type && compute_type == HR_CUBLAS_COMPUTE_F32,
           NOT_SUPPORTED);
  REQUIRE (c_type != HR_CUDA_BF16 || stand_in_get_architecture () >= 80, NOT_SUPPORTED);
  REQUIRE (is_sound (&p, &p.a, m, k) && is_sound (&p, &p.b, k, n) && is_sound (&p, &p.c, m, n),
           INVALID_VALUE);
  REQUIRE (p.handle.workspace_bytes >= LEAST_WORKSPACE, HR_CUBLAS_OUT_OF_MEMORY);
  return stand_in_submit (p.handle.stream, c_type == HR_CUDA_F32 ? "product" : "half-product",
                          multiply, &p, sizeof p);
}
