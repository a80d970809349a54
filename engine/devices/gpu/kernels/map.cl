/* Follows a map's own Result, EVALUATE, STORE_RESULT and BUFFERS. A thread finds its row once and
 * takes a few elements of it, spaced so that its neighbours read what lies between. */
#define OFFSET(operand) ALONG (operand, column)

KERNEL (BUFFERS, const HrGpuArgs args)
{
  i64 columns = args.inner.count, spacing = (columns + HR_GPU_MAP_ITEMS - 1) / HR_GPU_MAP_ITEMS;

  FOR_EACH (item, args.outer.count * spacing)
  {
    i64 row = item, first = take_position (&row, spacing);
    Offsets corner = OUTER (row);
    Result results[HR_GPU_MAP_ITEMS];

    /* With no branch and no store between them, the loads overlap. */
    for (int i = 0; i < HR_GPU_MAP_ITEMS; i++)
      {
        i64 column = first + i * spacing < columns ? first + i * spacing : first;

        EVALUATE (results[i]);
      }
    for (int i = 0; i < HR_GPU_MAP_ITEMS; i++)
      {
        i64 column = first + i * spacing;

        if (column < columns)
          STORE_RESULT (results[i]);
      }
  }
}
