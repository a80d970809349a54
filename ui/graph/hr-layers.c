/* A layered layout in the usual four steps: columns, the order within each, heights, and routes.
 * Heights come from joining cells into rigid rows along their best edges, so that chains of ops and
 * long edges run straight, also through the ports of an open group. */
#include "ui/graph/hr-layers.h"

#include <math.h>
#include <stdlib.h>

#define NONE G_MAXUINT
#define N_SWEEPS 8
#define COLUMN_GAP 24.0
#define BORDER_GAP 20.0
#define MAX_EXTRA_GAP 56.0 /* for steep edges */
#define CARD_GAP 30.0
#define WIRE_GAP 12.0
#define MAX_DRIFT 120.0
#define FAN_STEP 9.0

/* A slot, or the place where a wire passes through a column. */
typedef struct
{
  guint slot; /* NONE for a passing wire */
  guint column, place;
  double height;
  gboolean is_wire;
  guint n_in, n_out;
  guint onward; /* for a passing wire, the cell that it goes on through, or NONE */
  double pull, weight;
  guint left, right; /* the hops that join it to its row, or NONE */
  guint row;         /* that row's first cell */
  double shift;      /* its top, below that of the row's first cell */
  double home;       /* the shift of the first of the frames that lead up to it */
  double y;
} Cell;

/* Joins cells of neighbouring columns. */
typedef struct
{
  guint from, to;
  double from_y, to_y;
  double merit;
  double fan; /* added to @to_y, so that a card's edges arrive apart */
} Hop;

typedef struct
{
  GArray *cells; /* guint, from the top */
  GArray *hops;  /* Hop: those that end here */
  double x, width;
} Column;

typedef struct
{
  HrLayoutSlot *slots;
  HrWire *wires;
  guint n_slots, n_wires, n_columns;
  GArray *cells; /* the slots' come first */
  Column *columns;
  guint *first_cell; /* by wire: the first cell that it passes through, or NONE */
} Layers;

#define CELL(self, index) (&g_array_index ((self)->cells, Cell, index))
#define AT(column, place) g_array_index ((column)->cells, guint, place)
#define HOP(column, index) (&g_array_index ((column)->hops, Hop, index))
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* Columns */

/* How many columns each wire must span. A label gets a column without the frame that its card is
 * wired to, which would push it far away. */
static int *
find_lengths (const Layers *self)
{
  int *lengths = g_new0 (int, self->n_wires + 1);
  g_autofree gboolean *label_in = g_new0 (gboolean, self->n_slots);
  g_autofree gboolean *label_out = g_new0 (gboolean, self->n_slots);

  for (const HrWire *wire = self->wires; wire < self->wires + self->n_wires; wire++)
    {
      label_in[wire->to] |= self->slots[wire->from].kind == HR_SLOT_LABEL;
      label_out[wire->from] |= self->slots[wire->to].kind == HR_SLOT_LABEL;
    }
  for (guint i = 0; i < self->n_wires; i++)
    {
      const HrWire *wire = &self->wires[i];

      lengths[i] = 1 + ((self->slots[wire->from].kind == HR_SLOT_FRAME && label_in[wire->to]) ||
                        (self->slots[wire->to].kind == HR_SLOT_FRAME && label_out[wire->from]));
    }
  return lengths;
}

/* Moves wires' ends apart until each has its length: starts to the left, or ends to the right. */
static void
spread_columns (Layers *self, const int *lengths, int *columns, const gboolean *fixed,
                gboolean leftwards)
{
  for (gboolean moved = TRUE; moved;)
    {
      moved = FALSE;
      for (guint i = 0; i < self->n_wires; i++)
        {
          guint index = leftwards ? self->n_wires - 1 - i : i;
          const HrWire *wire = &self->wires[index];

          if (columns[wire->to] - columns[wire->from] >= lengths[index] ||
              (fixed != NULL && fixed[wire->to]))
            continue;
          if (leftwards)
            columns[wire->from] = columns[wire->to] - lengths[index];
          else
            columns[wire->to] = columns[wire->from] + lengths[index];
          moved = TRUE;
        }
    }
}

/* Everything goes as far right as it can. Then whatever has an input follows its inputs back to the
 * left. */
static void
assign_columns (Layers *self)
{
  g_autofree int *lengths = find_lengths (self);
  g_autofree int *columns = g_new0 (int, self->n_slots);
  g_autofree gboolean *fixed = g_new0 (gboolean, self->n_slots);
  g_autofree int *n_inputs = g_new0 (int, self->n_slots);
  int least = 0;

  spread_columns (self, lengths, columns, NULL, TRUE);
  for (guint i = 0; i < self->n_slots; i++)
    least = MIN (least, columns[i] - (self->slots[i].kind != HR_SLOT_ENTRY));
  for (guint i = 0; i < self->n_wires; i++)
    if (self->slots[self->wires[i].from].kind != HR_SLOT_LABEL)
      n_inputs[self->wires[i].to]++;
  for (guint i = 0; i < self->n_slots; i++)
    {
      fixed[i] = n_inputs[i] == 0 && self->slots[i].kind != HR_SLOT_ENTRY;
      if (!fixed[i])
        columns[i] = least;
    }
  spread_columns (self, lengths, columns, fixed, FALSE);
  /* What has no input, labels above all, then closes up to its readers. */
  for (guint i = 0; i < self->n_slots; i++)
    if (fixed[i])
      columns[i] = 0;
  spread_columns (self, lengths, columns, NULL, TRUE);

  self->n_columns = 2;
  for (guint i = 0; i < self->n_slots; i++)
    {
      HrLayoutSlotKind kind = self->slots[i].kind;
      Cell cell = { .slot = i,
                    .height = self->slots[i].rect.height,
                    .is_wire = kind >= HR_SLOT_ENTRY };

      cell.column = columns[i] - least;
      if (kind != HR_SLOT_EXIT)
        self->n_columns = MAX (self->n_columns, cell.column + 2);
      g_array_append_val (self->cells, cell);
    }
  for (guint i = 0; i < self->n_slots; i++)
    if (self->slots[i].kind == HR_SLOT_EXIT)
      CELL (self, i)->column = self->n_columns - 1;
}

static void
add_hop (Layers *self, guint from, double from_y, guint to, double to_y)
{
  Hop hop = { from, to, from_y, to_y };

  CELL (self, from)->n_out++;
  CELL (self, to)->n_in++;
  g_array_append_val (self->columns[CELL (self, to)->column].hops, hop);
}

/* Wires that start at one point share their way for as long as they can. */
static void
add_wire (Layers *self, guint index)
{
  const HrWire *wire = &self->wires[index];
  guint cell = wire->from, next = NONE;
  double y = wire->from_y;

  self->first_cell[index] = NONE;
  for (guint i = 0; i < index && next == NONE; i++)
    if (self->wires[i].from == wire->from && self->wires[i].from_y == wire->from_y)
      next = self->first_cell[i];
  while (CELL (self, cell)->column + 1 < CELL (self, wire->to)->column)
    {
      if (next == NONE)
        {
          Cell passing = {
            .slot = NONE, .column = CELL (self, cell)->column + 1, .is_wire = TRUE, .onward = NONE
          };

          next = self->cells->len;
          g_array_append_val (self->cells, passing);
          add_hop (self, cell, y, next, 0);
        }
      *(cell == wire->from ? &self->first_cell[index] : &CELL (self, cell)->onward) = next;
      cell = next;
      next = CELL (self, cell)->onward;
      y = 0;
    }
  add_hop (self, cell, y, wire->to, wire->to_y);
}

/* Order */

/* Where a hop's end lies in its column, in places. */
static double
get_position (const Layers *self, guint cell, double y)
{
  return CELL (self, cell)->place + (y + 1) / (CELL (self, cell)->height + 2);
}

static gboolean
hops_cross (const Layers *self, const Hop *a, const Hop *b)
{
  return (get_position (self, a->from, a->from_y) - get_position (self, b->from, b->from_y)) *
             (get_position (self, a->to, a->to_y) - get_position (self, b->to, b->to_y)) <
         0;
}

static guint
count_crossings (const Layers *self)
{
  guint count = 0;

  for (const Column *column = self->columns; column < self->columns + self->n_columns; column++)
    for (guint i = 0; i < column->hops->len; i++)
      for (guint k = 0; k < i; k++)
        count += hops_cross (self, HOP (column, i), HOP (column, k));
  return count;
}

static int
compare_pull (gconstpointer a, gconstpointer b, gpointer data)
{
  Layers *self = data;

  return COMPARE (CELL (self, *(const guint *) a)->pull, CELL (self, *(const guint *) b)->pull);
}

/* Sorts a column by the mean position of each cell's neighbours on one side. A cell with none there
 * stays behind the one above it. Swapping ties now and then gets it out of a rut. */
static void
sort_column (Layers *self, Column *column, gboolean by_left, gboolean swap_ties)
{
  const Column *gap = by_left ? column : column + 1;
  double above = -1;

  for (guint i = 0; i < column->cells->len; i++)
    CELL (self, AT (column, i))->pull = CELL (self, AT (column, i))->weight = 0;
  for (guint i = 0; i < gap->hops->len; i++)
    {
      const Hop *hop = HOP (gap, i);
      Cell *cell = CELL (self, by_left ? hop->to : hop->from);

      cell->pull += by_left ? get_position (self, hop->from, hop->from_y)
                            : get_position (self, hop->to, hop->to_y);
      cell->weight++;
    }
  for (guint i = 0; i < column->cells->len; i++)
    {
      Cell *cell = CELL (self, AT (column, i));

      above = cell->pull =
          cell->weight > 0 ? cell->pull / cell->weight - (swap_ties ? 1e-6 * i : 0) : above;
    }
  g_array_sort_with_data (column->cells, compare_pull, self);
  for (guint i = 0; i < column->cells->len; i++)
    CELL (self, AT (column, i))->place = i;
}

static void
order_columns (Layers *self)
{
  g_autofree guint *best = g_new0 (guint, self->cells->len);
  guint fewest = G_MAXUINT;

  /* At first, labels lie below the rest. */
  for (int labels = 0; labels < 2; labels++)
    for (guint i = 0; i < self->cells->len; i++)
      if ((i < self->n_slots && self->slots[i].kind == HR_SLOT_LABEL) == labels)
        {
          Column *column = &self->columns[CELL (self, i)->column];

          CELL (self, i)->place = column->cells->len;
          g_array_append_val (column->cells, i);
        }
  for (int sweep = 0; sweep < 2 * N_SWEEPS && fewest > 0; sweep++)
    {
      guint crossings;

      for (guint i = 1; i < self->n_columns; i++)
        sort_column (self, &self->columns[sweep % 2 == 0 ? i : self->n_columns - 1 - i],
                     sweep % 2 == 0, sweep % 3 == 2);
      crossings = count_crossings (self);
      for (guint i = 0; i < self->cells->len && crossings < fewest; i++)
        best[i] = CELL (self, i)->place;
      fewest = MIN (fewest, crossings);
    }
  for (guint i = 0; i < self->cells->len; i++)
    {
      CELL (self, i)->place = best[i];
      AT (&self->columns[CELL (self, i)->column], best[i]) = i;
    }
}

/* Heights */

static gboolean
is_kind (const Layers *self, guint cell, HrLayoutSlotKind kind)
{
  return cell < self->n_slots && self->slots[cell].kind == kind;
}

/* How much it matters that a hop runs straight. Of a fan, the middle one does. */
static double
rate_hop (const Layers *self, const Column *column, const Hop *hop)
{
  const Cell *from = CELL (self, hop->from), *to = CELL (self, hop->to);
  int imbalance = 0;

  for (guint i = 0; i < column->hops->len; i++)
    {
      const Hop *other = HOP (column, i);

      if (other->from == hop->from || other->to == hop->to)
        imbalance += COMPARE (CELL (self, other->from)->place + CELL (self, other->to)->place,
                              from->place + to->place);
    }
  if (is_kind (self, hop->from, HR_SLOT_LABEL) || is_kind (self, hop->to, HR_SLOT_LABEL))
    return 0;
  if (from->slot == NONE && to->slot == NONE)
    return 4;
  return (from->slot == NONE || to->slot == NONE ? 2 : 3) - 0.01 * MIN (ABS (imbalance), 50);
}

static int
compare_merit (gconstpointer a, gconstpointer b)
{
  return COMPARE (((const Hop *) b)->merit, ((const Hop *) a)->merit);
}

/* Rows never cross, so they can always be stacked. */
static void
join_rows (Layers *self)
{
  for (guint i = 0; i < self->cells->len; i++)
    {
      CELL (self, i)->left = CELL (self, i)->right = NONE;
      CELL (self, i)->row = i;
    }
  for (Column *column = self->columns; column < self->columns + self->n_columns; column++)
    {
      for (guint i = 0; i < column->hops->len; i++)
        HOP (column, i)->merit = rate_hop (self, column, HOP (column, i));
      g_array_sort (column->hops, compare_merit);
      for (guint i = 0; i < column->hops->len; i++)
        {
          const Hop *hop = HOP (column, i);
          Cell *from = CELL (self, hop->from), *to = CELL (self, hop->to);
          gboolean is_free = from->right == NONE && to->left == NONE;

          for (guint k = 0; k < i && is_free; k++)
            is_free = CELL (self, HOP (column, k)->to)->left != k ||
                      !hops_cross (self, hop, HOP (column, k));
          if (!is_free)
            continue;
          from->right = to->left = i;
          to->row = from->row;
          to->shift = from->shift + hop->from_y - hop->to_y;
          /* A row of frames that each leave lower than they enter would run off as a staircase. */
          if (is_kind (self, hop->from, HR_SLOT_FRAME) && is_kind (self, hop->to, HR_SLOT_FRAME) &&
              fabs (to->shift - from->home) > MAX_DRIFT)
            to->shift = from->home;
          to->home = is_kind (self, hop->from, HR_SLOT_FRAME) ? from->home : to->shift;
        }
    }
}

static double
get_top (const Layers *self, guint cell)
{
  return CELL (self, CELL (self, cell)->row)->y + CELL (self, cell)->shift;
}

/* The room between a cell and the one below it, beyond the gap that they must keep. */
static double
get_slack (const Layers *self, guint upper, guint lower)
{
  int n_wires = CELL (self, upper)->is_wire + CELL (self, lower)->is_wire;
  double gap = CARD_GAP + (WIRE_GAP - CARD_GAP) * n_wires / 2;

  return get_top (self, lower) - get_top (self, upper) - CELL (self, upper)->height - gap;
}

/* Pushes rows down, or up, until none overlap. */
static void
separate_rows (Layers *self, gboolean downwards)
{
  for (gboolean moved = TRUE; moved;)
    {
      moved = FALSE;
      for (Column *column = self->columns; column < self->columns + self->n_columns; column++)
        for (guint i = 1; i < column->cells->len; i++)
          {
            guint place = downwards ? i : column->cells->len - i;
            guint upper = AT (column, place - 1), lower = AT (column, place);
            double slack = get_slack (self, upper, lower);

            if (slack > -1e-3)
              continue;
            CELL (self, CELL (self, downwards ? lower : upper)->row)->y +=
                downwards ? -slack : slack;
            moved = TRUE;
          }
    }
}

/* Moves each row towards the rows that it has hops to. Then separates them both ways and takes the
 * mean, which is free of overlaps too. */
static void
relax_rows (Layers *self)
{
  g_autofree double *wanted = g_new0 (double, self->cells->len);

  for (guint i = 0; i < self->cells->len; i++)
    CELL (self, i)->pull = CELL (self, i)->weight = 0;
  for (Column *column = self->columns; column < self->columns + self->n_columns; column++)
    for (guint i = 0; i < column->hops->len; i++)
      {
        const Hop *hop = HOP (column, i);
        Cell *from = CELL (self, CELL (self, hop->from)->row),
             *to = CELL (self, CELL (self, hop->to)->row);
        double drop = get_top (self, hop->to) + hop->to_y - get_top (self, hop->from) - hop->from_y;

        if (from == to)
          continue;
        from->pull += drop;
        to->pull -= drop;
        from->weight++;
        to->weight++;
      }
  for (guint i = 0; i < self->cells->len; i++)
    wanted[i] = CELL (self, i)->y += CELL (self, i)->pull / MAX (CELL (self, i)->weight, 1) / 2;
  separate_rows (self, TRUE);
  for (guint i = 0; i < self->cells->len; i++)
    {
      CELL (self, i)->pull = CELL (self, i)->y;
      CELL (self, i)->y = wanted[i];
    }
  separate_rows (self, FALSE);
  for (guint i = 0; i < self->cells->len; i++)
    CELL (self, i)->y = (CELL (self, i)->y + CELL (self, i)->pull) / 2;
}

/* Returns the height. */
static double
assign_heights (Layers *self)
{
  double top = G_MAXDOUBLE, bottom = -G_MAXDOUBLE;

  join_rows (self);
  for (int i = 0; i < 3 * N_SWEEPS; i++)
    relax_rows (self);
  for (guint i = 0; i < self->cells->len; i++)
    CELL (self, i)->y = round (CELL (self, i)->y);
  for (guint i = 0; i < self->cells->len; i++)
    {
      top = MIN (top, get_top (self, i));
      bottom = MAX (bottom, get_top (self, i) + CELL (self, i)->height);
    }
  for (guint i = 0; i < self->cells->len; i++)
    CELL (self, i)->y -= top;
  return bottom - top;
}

/* Routes */

static void
fan_in (Layers *self, Column *column, Hop *hop)
{
  const Cell *to = CELL (self, hop->to);
  double start = get_top (self, hop->from) + hop->from_y;
  double end = get_top (self, hop->to) + hop->to_y;
  int side = fabs (start - end) < 1 ? 0 : COMPARE (start, end), rank = 0, count = 0;

  if (to->is_wire || to->n_in < 2 || self->slots[to->slot].kind == HR_SLOT_FRAME || side == 0)
    return;
  for (guint i = 0; i < column->hops->len; i++)
    {
      const Hop *other = HOP (column, i);
      double offset = (get_top (self, other->from) + other->from_y - end) * side;

      if (other->to == hop->to && offset >= 1)
        {
          count++;
          rank += offset <= (start - end) * side;
        }
    }
  hop->fan = side * MIN (rank * MIN (FAN_STEP, (to->height / 2 - 8) / count), fabs (start - end));
}

/* Returns the width. */
static double
assign_widths (Layers *self)
{
  double x = 0;

  for (guint i = 0; i < self->n_slots; i++)
    {
      Column *column = &self->columns[CELL (self, i)->column];

      column->width = MAX (column->width, self->slots[i].rect.width);
    }
  for (guint i = 1; i < self->n_columns; i++)
    {
      Column *column = &self->columns[i];
      double drop = 0;

      for (guint k = 0; k < column->hops->len; k++)
        {
          Hop *hop = HOP (column, k);

          fan_in (self, column, hop);
          drop = MAX (drop, fabs (get_top (self, hop->to) + hop->to_y - get_top (self, hop->from) -
                                  hop->from_y));
        }
      x += column[-1].width + (i == 1 || i == self->n_columns - 1 ? BORDER_GAP : COLUMN_GAP);
      column->x = x += round (MIN (drop / 4, MAX_EXTRA_GAP));
    }
  return x;
}

static void
add_point (GArray *points, HrWire *wire, double x, double y)
{
  HrPoint point = { x, y };

  g_array_append_val (points, point);
  wire->n_points++;
}

static void
route (Layers *self, guint index, GArray *points)
{
  HrWire *wire = &self->wires[index];
  const HrRect *from = &self->slots[wire->from].rect, *to = &self->slots[wire->to].rect;
  const Column *column = &self->columns[CELL (self, wire->from)->column];
  const Column *last = &self->columns[CELL (self, wire->to)->column];
  guint cell = wire->from;
  double y = to->y + wire->to_y;

  wire->first_point = points->len;
  wire->n_points = 0;
  add_point (points, wire, from->x + from->width, from->y + wire->from_y);
  add_point (points, wire, column->x + column->width, from->y + wire->from_y);
  while (++column < last)
    {
      cell = cell == wire->from ? self->first_cell[index] : CELL (self, cell)->onward;
      add_point (points, wire, column->x, get_top (self, cell));
      add_point (points, wire, column->x + column->width, get_top (self, cell));
    }
  for (guint i = 0; i < last->hops->len; i++)
    if (HOP (last, i)->from == cell && HOP (last, i)->to == wire->to &&
        (cell != wire->from || HOP (last, i)->from_y == wire->from_y))
      {
        y += HOP (last, i)->fan;
        break;
      }
  add_point (points, wire, last->x, y);
  add_point (points, wire, to->x, y);
}

HrRect
hr_layers_arrange (GArray *slots, GArray *wires, GArray *points)
{
  g_autoptr (GArray) cells = g_array_new (FALSE, FALSE, sizeof (Cell));
  g_autofree guint *first_cell = g_new0 (guint, wires->len + 1);
  Layers self = { (HrLayoutSlot *) slots->data,
                  (HrWire *) wires->data,
                  slots->len,
                  wires->len,
                  0,
                  cells,
                  NULL,
                  first_cell };
  HrRect bounds = { 0 };

  if (slots->len == 0)
    return bounds;
  assign_columns (&self);
  self.columns = g_new0 (Column, self.n_columns);
  for (guint i = 0; i < self.n_columns; i++)
    self.columns[i] = (Column){ g_array_new (FALSE, FALSE, sizeof (guint)),
                                g_array_new (FALSE, FALSE, sizeof (Hop)) };
  for (guint i = 0; i < self.n_wires; i++)
    add_wire (&self, i);
  order_columns (&self);
  bounds.height = assign_heights (&self);
  bounds.width = assign_widths (&self);
  for (guint i = 0; i < self.n_slots; i++)
    {
      const Column *column = &self.columns[CELL (&self, i)->column];
      HrRect *rect = &self.slots[i].rect;

      /* What has no input sits next to its readers. */
      rect->x = column->x + (CELL (&self, i)->n_in == 0 ? column->width - rect->width : 0);
      rect->y = get_top (&self, i);
    }
  for (guint i = 0; i < self.n_wires; i++)
    route (&self, i, points);
  for (guint i = 0; i < self.n_columns; i++)
    {
      g_array_unref (self.columns[i].cells);
      g_array_unref (self.columns[i].hops);
    }
  g_free (self.columns);
  return bounds;
}
