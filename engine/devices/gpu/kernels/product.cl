/* The products that BLAS does not take: any strides and any types. A group fills one
 * tile of the output at a time, in DEPTH-wide steps through shared memory. */
enum { OUT, A, B, ADDEND };

#define TILE HR_GPU_TILE
#define DEPTH 16
#define PER_THREAD (TILE * TILE / GROUP)
#define PLACE(operand, row, column) \
  (corner.of[operand] + (row) * args.u.product.row_strides[operand] + (column) * args.u.product.column_strides[operand])

FUNCTION Value
scale (Value x, float factor)
{
  return factor == 1 ? x : (Value) (factor * (float) x);
}

KERNEL (Memory out, Memory a, Memory b, Memory addend, const HrGpuArgs args)
{
  SHARED Value left[TILE][DEPTH + 1], right[DEPTH][TILE + 1];
  i64 m = args.u.product.m, n = args.u.product.n, k = args.u.product.k;
  i64 batch = args.u.product.first_tile + GROUP_INDEX;
  i64 x = take_position (&batch, (n + TILE - 1) / TILE) * TILE;
  i64 y = take_position (&batch, (m + TILE - 1) / TILE) * TILE;
  Offsets corner = OUTER (batch);
  Total totals[PER_THREAD];

  for (int i = 0; i < PER_THREAD; i++)
    totals[i] = start_total (0);
  for (i64 depth = 0; depth < k; depth += DEPTH)
    {
      for (int i = THREAD; i < TILE * DEPTH; i += GROUP)
        {
          i64 row = y + i / DEPTH, along = depth + i % DEPTH, down = depth + i / TILE, column = x + i % TILE;

          left[i / DEPTH][i % DEPTH] = row < m && along < k ? LOAD (a, A, PLACE (A, row, along)) : 0;
          right[i / TILE][i % TILE] = down < k && column < n ? LOAD (b, B, PLACE (B, down, column)) : 0;
        }
      WAIT_FOR_GROUP ();
            for (int i = 0; i < PER_THREAD; i++)
        {
          Value part = 0;

          for (int l = 0; l < DEPTH; l++)
            part += left[(THREAD + i * GROUP) / TILE][l] * right[l][(THREAD + i * GROUP) % TILE];
          take_in (&totals[i], HR_MAP_ADD, part);
        }
WAIT_FOR_GROUP ();
    }
  for (int i = 0; i < PER_THREAD; i++)
    {
      i64 row = y + (THREAD + i * GROUP) / TILE, column = x + (THREAD + i * GROUP) % TILE;
      Value total = scale (totals[i].value, args.u.product.alpha);

      if (row >= m || column >= n)
        continue;
      if (IS_PRESENT (ADDEND))
        total += scale (LOAD (addend, ADDEND, PLACE (ADDEND, row, column)), args.u.product.beta);
      STORE (out, OUT, PLACE (OUT, row, column), total);
    }
}
