/* Lays out one group's boxes in columns, left to right. It knows nothing of ops. */
#pragma once

#include <glib.h>

typedef struct
{
  double x, y;
} HrPoint;

typedef struct
{
  double x, y, width, height;
} HrRect;

typedef enum
{
  HR_SLOT_CARD,  /* its edges fan in over its left side */
  HR_SLOT_FRAME, /* its edges end exactly where they ask to */
  HR_SLOT_LABEL, /* a card that keeps out of the main line's way */
  HR_SLOT_ENTRY, /* a point on the left border */
  HR_SLOT_EXIT,  /* a point on the right border */
} HrLayoutSlotKind;

typedef struct
{
  HrLayoutSlotKind kind;
  HrRect rect; /* the caller gives the size */
} HrLayoutSlot;

/* From the right side of one slot to the left side of another. Wires make no cycle. */
typedef struct
{
  guint from, to;
  double from_y, to_y; /* below each slot's top */
  /* The result: points that are joined by curves that leave and arrive level. */
  guint first_point, n_points;
} HrWire;

/* Places the HrLayoutSlot array from the origin, appends the HrWire array's routes to the HrPoint
 * array, and returns the bounds. */
HrRect hr_layers_arrange (GArray *slots, GArray *wires, GArray *points);

static inline gboolean
hr_rect_intersects (const HrRect *a, const HrRect *b)
{
  return a->x < b->x + b->width && b->x < a->x + a->width && a->y < b->y + b->height &&
         b->y < a->y + a->height;
}

static inline HrPoint
hr_rect_get_center (const HrRect *self)
{
  return (HrPoint){ self->x + self->width / 2, self->y + self->height / 2 };
}

static inline HrRect
hr_rect_grow (const HrRect *self, double margin)
{
  return (HrRect){ self->x - margin, self->y - margin, self->width + 2 * margin,
                   self->height + 2 * margin };
}

static inline HrRect
hr_rect_unite (const HrRect *a, const HrRect *b)
{
  double x = MIN (a->x, b->x), y = MIN (a->y, b->y);

  return (HrRect){ x, y, MAX (a->x + a->width, b->x + b->width) - x,
                   MAX (a->y + a->height, b->y + b->height) - y };
}
