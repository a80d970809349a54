/* Evaluates a map's expression on one tile after another. A tile is a stretch of the innermost axis
 * by a stretch of one other, and holds a block of elements at most. */
#include "engine/devices/cpu/hr-cpu.h"
#include "engine/devices/cpu/hr-simd.h"

/* Where an input lies across the output's grain, a tile reads a cache line of each row. */
#define CROSS_ROWS 16

typedef struct
{
  const HrKernel *kernel;
  HrWalk outer;
  gint64 rows, columns;
  gint64 row_strides[HR_WALK_MAX_OPERANDS], column_strides[HR_WALK_MAX_OPERANDS];
  gint64 tile_rows, tile_columns;
  gint64 tiles_down, tiles_across;
  guint8 operands[HR_MAP_MAX_INSTRUCTIONS];
} Job;

typedef struct
{
  gint64 rows, columns;
  gint64 offsets[HR_WALK_MAX_OPERANDS];
} Tile;

typedef struct
{
  HrDtype held;
  guint8 *own;
  gconstpointer data;
  gboolean same; /* as in the tile before */
} Value;

static gboolean
is_contiguous (const Job *job, const Tile *tile, guint operand)
{
  return job->column_strides[operand] == 1 &&
         (tile->rows == 1 || job->row_strides[operand] == tile->columns);
}

static HrMatrix
get_matrix (const Job *job, const Tile *tile, guint operand)
{
  const HrView *view = operand == 0 ? &job->kernel->out[0] : &job->kernel->in[operand - 1];

  return (HrMatrix){ (float *) hr_view_get_data (view) + tile->offsets[operand],
                     job->row_strides[operand], job->column_strides[operand] };
}

static void
load_input (const Job *job, const Tile *tile, guint operand, HrDtype dtype, Value *value)
{
  const HrView *view = &job->kernel->in[operand - 1];
  gint64 size = hr_held_get_size (value->held);

  if (view->dtype == dtype && dtype == value->held && is_contiguous (job, tile, operand))
    {
      value->data = (const guint8 *) hr_view_get_data (view) + tile->offsets[operand] * size;
      return;
    }
  if (view->dtype == HR_F32 && dtype == HR_F32)
    {
      hr_simd_get ()->copy_block ((float *) value->own, tile->columns,
                                  get_matrix (job, tile, operand), tile->rows, tile->columns);
      return;
    }
  for (gint64 row = 0; row < tile->rows; row++)
    hr_values_load (value->own + row * tile->columns * size, value->held, view,
                    tile->offsets[operand] + row * job->row_strides[operand],
                    job->column_strides[operand], tile->columns);
  if (view->dtype != dtype)
    hr_values_narrow (value->own, dtype, tile->rows * tile->columns);
}

static void
load_positions (const Job *job, const Tile *tile, guint operand, const HrMapInstruction *code,
                Value *value)
{
  HrValueBlock positions;

  for (gint64 row = 0; row < tile->rows; row++)
    for (gint64 column = 0; column < tile->columns; column++)
      positions.i64[row * tile->columns + column] = code->integer + tile->offsets[operand] +
                                                    row * job->row_strides[operand] +
                                                    column * job->column_strides[operand];
  hr_values_cast (value->own, hr_dtype_is_float (code->dtype) ? value->held : code->dtype,
                  &positions, HR_I64, tile->rows * tile->columns);
}

/* Whether value @i would come out as it did in the tile @before, which has the same size. */
static gboolean
is_unchanged (const Job *job, guint i, const Tile *tile, const Tile *before, const Value *values)
{
  const HrMapInstruction *code = &job->kernel->map.code[i];
  int arity = hr_map_op_get_arity (code->op);

  if (arity == 0)
    return code->op == HR_MAP_CONSTANT ||
           tile->offsets[job->operands[i]] == before->offsets[job->operands[i]];
  return values[code->a].same && (arity < 2 || values[code->b].same) &&
         (arity < 3 || values[code->c].same);
}

static void
compute (const Job *job, guint i, const Tile *tile, Value *values, gpointer to)
{
  const HrMap *map = &job->kernel->map;
  const HrMapInstruction *code = &map->code[i];
  int arity = hr_map_op_get_arity (code->op);
  gint64 n = tile->rows * tile->columns;

  values[i].data = arity > 0 ? to : values[i].own;
  if (code->op == HR_MAP_INPUT)
    load_input (job, tile, job->operands[i], code->dtype, &values[i]);
  else if (code->op == HR_MAP_INDEX)
    load_positions (job, tile, job->operands[i], code, &values[i]);
  else if (code->op == HR_MAP_CONSTANT)
    hr_values_fill (values[i].own, values[i].held, code->real, code->integer, n);
  else if (code->op == HR_MAP_CAST)
    hr_values_cast (to, code->dtype, values[code->a].data, values[code->a].held, n);
  else
    hr_values_apply (code->op,
                     hr_map_op_compares (code->op) ? hr_map_get_dtype (map, code->a) : code->dtype,
                     to, values[code->a].data, arity > 1 ? values[code->b].data : NULL,
                     arity > 2 ? values[code->c].data : NULL, n);
}

static void
evaluate_tile (const Job *job, const Tile *tile, const Tile *before, Value *values)
{
  const HrView *out = &job->kernel->out[0];
  guint last = job->kernel->map.length - 1;
  const Value *result = &values[last];
  gint64 size = hr_held_get_size (result->held);
  gboolean same_size = tile->rows == before->rows && tile->columns == before->columns;
  guint8 *place = NULL;

  if (out->dtype == result->held && is_contiguous (job, tile, 0))
    place = (guint8 *) hr_view_get_data (out) + tile->offsets[0] * size;
  for (guint i = 0; i <= last; i++)
    {
      values[i].same = same_size && is_unchanged (job, i, tile, before, values);
      if (!values[i].same)
        compute (job, i, tile, values, i == last && place != NULL ? place : values[i].own);
    }
  for (gint64 row = 0; row < tile->rows && result->data != place; row++)
    hr_values_store ((const guint8 *) result->data + row * tile->columns * size, result->held, out,
                     tile->offsets[0] + row * job->row_strides[0], job->column_strides[0],
                     tile->columns);
}

static void
copy_tile (const Job *job, const Tile *tile)
{
  guint from = job->operands[0];

  if (job->kernel->out[0].dtype == HR_F32 && job->column_strides[0] == 1)
    {
      hr_simd_get ()->copy_block (get_matrix (job, tile, 0).data, job->row_strides[0],
                                  get_matrix (job, tile, from), tile->rows, tile->columns);
      return;
    }
  for (gint64 row = 0; row < tile->rows; row++)
    hr_values_move (&job->kernel->out[0], tile->offsets[0] + row * job->row_strides[0],
                    job->column_strides[0], &job->kernel->in[from - 1],
                    tile->offsets[from] + row * job->row_strides[from], job->column_strides[from],
                    tile->columns);
}

static void
run_tiles (gpointer data, gint64 begin, gint64 end, guint thread)
{
  const Job *job = data;
  const HrMap *map = &job->kernel->map;
  gboolean copies = hr_kernel_is_copy (job->kernel);
  HrValueBlock storage[HR_MAP_MAX_INSTRUCTIONS];
  guint8 *unused = (guint8 *) storage;
  Value values[HR_MAP_MAX_INSTRUCTIONS] = { 0 };
  Tile tiles[2] = { 0 };
  gint64 corner[HR_WALK_MAX_OPERANDS];
  gint64 column = begin % job->tiles_across * job->tile_columns;
  gint64 row = begin / job->tiles_across % job->tiles_down * job->tile_rows;
  gint64 plane = begin / job->tiles_across / job->tiles_down;

  for (guint i = 0; i < map->length; i++)
    {
      values[i].held = hr_dtype_get_held (hr_map_get_dtype (map, i));
      values[i].own = unused;
      unused += HR_BLOCK * hr_held_get_size (values[i].held);
    }
  hr_walk_locate (&job->outer, plane, corner);
  for (gint64 index = begin; index < end; index++)
    {
      Tile *tile = &tiles[index & 1];

      tile->rows = MIN (job->tile_rows, job->rows - row);
      tile->columns = MIN (job->tile_columns, job->columns - column);
      for (guint j = 0; j < job->outer.n_operands; j++)
        tile->offsets[j] = corner[j] + row * job->row_strides[j] + column * job->column_strides[j];
      if (copies)
        copy_tile (job, tile);
      else
        evaluate_tile (job, tile, &tiles[~index & 1], values);

      column += job->tile_columns;
      if (column < job->columns)
        continue;
      column = 0;
      row += job->tile_rows;
      if (row < job->rows)
        continue;
      row = 0;
      hr_walk_locate (&job->outer, ++plane, corner);
    }
}

/* An outer axis along which an input is contiguous though it is not along the columns, or -1. */
static int
find_cross_axis (const Job *job)
{
  for (guint j = 1; j <= job->kernel->n_inputs; j++)
    for (int axis = 0; axis < job->outer.rank && ABS (job->column_strides[j]) >= CROSS_ROWS; axis++)
      if (ABS (job->outer.strides[axis][j]) == 1)
        return axis;
  return -1;
}

void
hr_cpu_map (const HrCpu *cpu, const HrKernel *kernel)
{
  Job job;
  int cross_axis;

  job.kernel = kernel;
  hr_walk_init_map (&job.outer, kernel, job.operands);
  job.columns = hr_walk_take_axis (&job.outer, job.outer.rank - 1, job.column_strides);
  cross_axis = find_cross_axis (&job);
  job.rows = hr_walk_take_axis (&job.outer, cross_axis >= 0 ? cross_axis : job.outer.rank - 1,
                                job.row_strides);
  job.tile_columns =
      MIN (job.columns, cross_axis >= 0 ? HR_BLOCK / MIN (job.rows, CROSS_ROWS) : HR_BLOCK);
  job.tile_rows = HR_BLOCK / job.tile_columns;
  job.tiles_down = hr_divide_up (job.rows, job.tile_rows);
  job.tiles_across = hr_divide_up (job.columns, job.tile_columns);
  hr_cpu_share (cpu, job.outer.count * job.tiles_down * job.tiles_across, HR_BLOCK, run_tiles,
                &job);
}
