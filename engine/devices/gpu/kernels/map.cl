/* Follows a map's own Result, EVALUATE, STORE_RESULT, BUFFERS and N_OPERANDS. A thread finds its
 * row once and takes a few elements of it, spaced so that its neighbours read what lies between. */
#define OFFSET(operand) (corner[operand] + column * args.column_strides[operand])

KERNEL (BUFFERS, const HrGpuMapArgs args)
{
  i64 spacing = (args.columns + HR_GPU_MAP_ITEMS - 1) / HR_GPU_MAP_ITEMS;

  FOR_EACH (item, args.rows * spacing)
  {
    i64 row = item, first = take_position (&row, spacing);
    i64 corner[N_OPERANDS];
    Result results[HR_GPU_MAP_ITEMS];

    for (int j = 0; j < N_OPERANDS; j++)
      corner[j] = 0;
    for (int axis = (int) args.rank - 1; axis >= 0; axis--)
      {
        i64 position = axis > 0 ? take_position (&row, args.dims[axis]) : row;

        for (int j = 0; j < N_OPERANDS; j++)
          corner[j] += position * args.row_strides[axis][j];
      }
    /* With no branch and no store between them, the loads overlap. */
    for (int i = 0; i < HR_GPU_MAP_ITEMS; i++)
      {
        i64 column = first + i * spacing < args.columns ? first + i * spacing : first;

        EVALUATE (results[i]);
      }
    for (int i = 0; i < HR_GPU_MAP_ITEMS; i++)
      {
        i64 column = first + i * spacing;

        if (column < args.columns)
          STORE_RESULT (results[i]);
      }
  }
}
