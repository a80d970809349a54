/* Lays out each open group by itself, innermost first. A line that crosses a group's border does so
 * at a port, whose height the group's own layout decides. */
#include "ui/graph/hr-scene-private.h"

#include "engine/shard/hr-exchange.h"
#include "ui/graph/hr-card-lines.h"

#include <math.h>
#include <string.h>

/* Widths come from counting letters, so that no font is needed and no size changes them. */
#define LETTER_WIDTH 7.2
#define MIN_CARD_WIDTH 126.0
#define MAX_CARD_WIDTH 210.0
#define AXIS_WIDTH 31.0
#define LABEL_WIDTH 104.0
#define LABEL_HEIGHT 32.0
#define FRAME_PADDING 18.0
#define SCENE_MARGIN 36.0

/* The inside of an open group. */
typedef struct
{
  GArray *slots, *wires, *points;
  GArray *ends;    /* Ends, one for each wire */
  GArray *sources; /* guint, one for each slot: the card whose line a port carries */
  HrPoint origin;  /* of the slots, within the frame */
} Level;

/* The port that each end of a wire goes on through, where that end is a frame. */
typedef struct
{
  guint from_box, from_port, to_box, to_port;
} Ends;

/* One wire of a link's way. */
typedef struct
{
  guint box, wire;
} Leg;

typedef struct
{
  HrScene *scene;
  Level *levels; /* by box */
  guint *slots;  /* by box: its slot in its parent's level */
  GArray *legs;
} Builder;

#define BOX(scene, index) (&g_array_index ((scene)->boxes, HrSceneBox, index))
#define LINK(scene, index) (&g_array_index ((scene)->links, HrLink, index))
#define SLOT(level, index) (&g_array_index ((level)->slots, HrLayoutSlot, index))
#define WIRE(level, index) (&g_array_index ((level)->wires, HrWire, index))

char *
hr_outline_entry_dup_title (const HrOutlineEntry *self)
{
  gsize length = strlen (self->label);

  if ((self->kind == HR_ENTRY_OP || self->kind == HR_ENTRY_COMPOSITE) &&
      g_str_has_suffix (self->label, "Normalization"))
    length -= strlen ("alization");
  return g_strndup (self->label, length);
}

static double
get_title_width (const HrOutlineEntry *entry)
{
  g_autofree char *title = hr_outline_entry_dup_title (entry);

  return ceil (g_utf8_strlen (title, -1) * LETTER_WIDTH) +
         (hr_outline_entry_is_group (entry) ? 32 : 18);
}

static void
size_card (HrRect *rect, const HrOutlineEntry *entry, const HrGraph *graph)
{
  gboolean has_third_row = hr_outline_entry_is_group (entry) || entry->caption != NULL ||
                           (entry->kind == HR_ENTRY_OP &&
                            hr_node_get_exchange (hr_graph_get_node (graph, entry->id)) != NULL);
  double width = get_title_width (entry);
  guint tensor = entry->id, n_lines = 0;

  if (entry->kind == HR_ENTRY_OP)
    {
      const HrNode *node = hr_graph_get_node (graph, entry->id);

      tensor = node->n_outputs > 0 ? node->outputs[0] : HR_NONE;
      n_lines = hr_node_count_card_lines (graph, node);
    }
  if (tensor != HR_NONE)
    width = MAX (width, hr_graph_get_tensor (graph, tensor)->shape.rank * AXIS_WIDTH);
  rect->width = CLAMP (width, MIN_CARD_WIDTH, MAX_CARD_WIDTH);
  rect->height =
      HR_CARD_HEADER + (has_third_row ? 3 : 2) * HR_CARD_ROW + n_lines * HR_CARD_LINE + 8;
}

static void
add_boxes (HrScene *self, const HrGraph *graph, const guint8 *open, guint parent, guint first,
           guint end)
{
  for (guint i = first; i < end; i = hr_outline_get_entry (self->outline, i)->end)
    {
      const HrOutlineEntry *entry = hr_outline_get_entry (self->outline, i);
      guint index = self->boxes->len;
      HrSceneBox box = { i, parent, index + 1, hr_outline_entry_is_group (entry) && open[i] };

      if (!box.is_open)
        size_card (&box.rect, entry, graph);
      g_array_append_val (self->boxes, box);
      for (guint k = i; k < (box.is_open ? i + 1 : entry->end); k++)
        self->entry_boxes[k] = index;
      if (box.is_open)
        add_boxes (self, graph, open, index, i + 1, entry->end);
    }
  BOX (self, parent)->end = self->boxes->len;
}

static guint
add_slot (Level *level, HrLayoutSlotKind kind, HrRect rect, guint source)
{
  HrLayoutSlot slot = { kind, rect };

  g_array_append_val (level->slots, slot);
  g_array_append_val (level->sources, source);
  return level->slots->len - 1;
}

/* All that one card sends across a border shares a port. */
static guint
find_port (Level *level, HrLayoutSlotKind kind, guint source)
{
  for (guint i = 0; i < level->slots->len; i++)
    if (g_array_index (level->sources, guint, i) == source)
      return i;
  return add_slot (level, kind, (HrRect){ 0 }, source);
}

static void
add_leg (Builder *self, guint box, guint from, guint to, const Ends *ends)
{
  Level *level = &self->levels[box];
  HrWire wire = { from, to };
  Leg leg = { box, 0 };

  while (leg.wire < level->wires->len &&
         (WIRE (level, leg.wire)->from != from || WIRE (level, leg.wire)->to != to ||
          memcmp (&g_array_index (level->ends, Ends, leg.wire), ends, sizeof *ends) != 0))
    leg.wire++;
  if (leg.wire == level->wires->len)
    {
      g_array_append_val (level->wires, wire);
      g_array_append_vals (level->ends, ends, 1);
    }
  g_array_append_val (self->legs, leg);
}

static gboolean
box_contains (const HrScene *scene, guint box, guint other)
{
  return other >= box && other < BOX (scene, box)->end;
}

/* Out of the frames around its source, and into those around its reader. */
static void
add_line (Builder *self, const HrLink *link)
{
  HrScene *scene = self->scene;
  Ends ends = { link->from, HR_NONE, HR_NONE, HR_NONE };
  guint box = BOX (scene, link->from)->parent, slot = self->slots[link->from];

  for (; !box_contains (scene, box, link->to); box = BOX (scene, box)->parent)
    {
      guint port = find_port (&self->levels[box], HR_SLOT_EXIT, link->from);

      add_leg (self, box, slot, port, &ends);
      ends.from_box = box;
      ends.from_port = port;
      slot = self->slots[box];
    }
  while (box != link->to)
    {
      for (ends.to_box = link->to; BOX (scene, ends.to_box)->parent != box;)
        ends.to_box = BOX (scene, ends.to_box)->parent;
      ends.to_port = ends.to_box == link->to
                         ? HR_NONE
                         : find_port (&self->levels[ends.to_box], HR_SLOT_ENTRY, link->from);
      add_leg (self, box, slot, self->slots[ends.to_box], &ends);
      box = ends.to_box;
      slot = ends.to_port;
      ends.from_box = ends.from_port = HR_NONE;
    }
}

static void
add_stub (Builder *self, const HrLink *link)
{
  gboolean incoming = link->kind == HR_LINK_INCOMING;
  guint card = incoming ? link->to : link->from, box = BOX (self->scene, card)->parent;
  guint label = add_slot (&self->levels[box], HR_SLOT_LABEL,
                          (HrRect){ 0, 0, LABEL_WIDTH, LABEL_HEIGHT }, HR_NONE);

  add_leg (self, box, incoming ? label : self->slots[card], incoming ? self->slots[card] : label,
           &(Ends){ HR_NONE, HR_NONE, HR_NONE, HR_NONE });
}

static double
get_end_height (const Builder *self, const HrLayoutSlot *slot, guint box, guint port)
{
  if (port == HR_NONE)
    return slot->rect.height / 2;
  return self->levels[box].origin.y + SLOT (&self->levels[box], port)->rect.y;
}

static void
arrange (Builder *self, guint index)
{
  HrSceneBox *box = BOX (self->scene, index);
  Level *level = &self->levels[index];
  double margin = index == 0 ? SCENE_MARGIN : FRAME_PADDING;
  HrRect bounds;

  for (guint i = index + 1; i < box->end; i = BOX (self->scene, i)->end)
    SLOT (level, self->slots[i])->rect = BOX (self->scene, i)->rect;
  for (guint i = 0; i < level->wires->len; i++)
    {
      HrWire *wire = WIRE (level, i);
      const Ends *ends = &g_array_index (level->ends, Ends, i);

      wire->from_y =
          get_end_height (self, SLOT (level, wire->from), ends->from_box, ends->from_port);
      wire->to_y = get_end_height (self, SLOT (level, wire->to), ends->to_box, ends->to_port);
    }
  bounds = hr_layers_arrange (level->slots, level->wires, level->points);
  level->origin = (HrPoint){ 0, margin + (index == 0 ? 0 : HR_FRAME_HEADER) };
  box->rect.width = bounds.width;
  box->rect.height = level->origin.y + bounds.height + margin;
}

static void
place_boxes (Builder *self)
{
  for (guint i = 1; i < self->scene->boxes->len; i++)
    {
      HrSceneBox *box = BOX (self->scene, i);
      const Level *parent = &self->levels[box->parent];

      box->rect = SLOT (parent, self->slots[i])->rect;
      box->rect.x += parent->origin.x;
      box->rect.y += parent->origin.y;
      self->levels[i].origin.x += box->rect.x;
      self->levels[i].origin.y += box->rect.y;
    }
}

/* Keeps only the ends of each level stretch. */
static void
add_point (GArray *points, HrPoint point)
{
  HrPoint *all = (HrPoint *) points->data;
  guint count = points->len;

  if (count > 1 && fabs (all[count - 1].y - point.y) < 0.01 &&
      fabs (all[count - 2].y - point.y) < 0.01)
    all[count - 1] = point;
  else
    g_array_append_val (points, point);
}

static void
place_link (Builder *self, HrLink *link, const Leg *legs, guint n_legs)
{
  g_autoptr (GArray) points = g_array_new (FALSE, FALSE, sizeof (HrPoint));

  for (guint i = 0; i < n_legs; i++)
    {
      const Level *level = &self->levels[legs[i].box];
      const HrWire *wire = WIRE (level, legs[i].wire);
      const HrPoint *route = &g_array_index (level->points, HrPoint, wire->first_point);

      for (guint k = 0; k < wire->n_points; k++)
        add_point (points, (HrPoint){ route[k].x + level->origin.x, route[k].y + level->origin.y });
      if (link->kind != HR_LINK_WIRE)
        {
          link->label = SLOT (level, link->kind == HR_LINK_INCOMING ? wire->from : wire->to)->rect;
          link->label.x += level->origin.x;
          link->label.y += level->origin.y;
        }
    }
  link->n_points = points->len;
  link->points = hr_pool_dup (self->scene->pool, points->data, points->len, sizeof (HrPoint));
  link->bounds =
      link->kind != HR_LINK_WIRE ? link->label : (HrRect){ link->points[0].x, link->points[0].y };
  for (guint i = 0; i < link->n_points; i++)
    link->bounds = hr_rect_unite (&link->bounds, &(HrRect){ link->points[i].x, link->points[i].y });
}

static GArray *
new_array (HrPool *pool, guint element_size)
{
  return hr_pool_adopt (pool, g_array_new (FALSE, FALSE, element_size),
                        (GDestroyNotify) g_array_unref);
}

static void
lay_out (HrScene *scene)
{
  g_autoptr (HrPool) scratch = hr_pool_new ();
  guint n_boxes = scene->boxes->len, n_links = scene->links->len;
  Builder self = { scene, hr_pool_new0 (scratch, Level, n_boxes),
                   hr_pool_new0 (scratch, guint, n_boxes), new_array (scratch, sizeof (Leg)) };
  guint *first_leg = hr_pool_new0 (scratch, guint, n_links + 1);

  for (guint i = 0; i < n_boxes; i++)
    {
      const HrSceneBox *box = BOX (scene, i);

      if (box->is_open)
        self.levels[i] =
            (Level){ new_array (scratch, sizeof (HrLayoutSlot)),
                     new_array (scratch, sizeof (HrWire)), new_array (scratch, sizeof (HrPoint)),
                     new_array (scratch, sizeof (Ends)), new_array (scratch, sizeof (guint)) };
      if (i > 0)
        self.slots[i] = add_slot (&self.levels[box->parent],
                                  box->is_open ? HR_SLOT_FRAME : HR_SLOT_CARD, box->rect, HR_NONE);
    }
  for (guint i = 0; i < n_links; i++)
    {
      (LINK (scene, i)->kind == HR_LINK_WIRE ? add_line : add_stub) (&self, LINK (scene, i));
      first_leg[i + 1] = self.legs->len;
    }
  for (guint i = n_boxes; i-- > 0;)
    if (BOX (scene, i)->is_open)
      arrange (&self, i);
  place_boxes (&self);
  for (guint i = 0; i < n_links; i++)
    place_link (&self, LINK (scene, i), &g_array_index (self.legs, Leg, first_leg[i]),
                first_leg[i + 1] - first_leg[i]);
}

HrScene *
hr_scene_new_for_range (HrOutline *outline, const HrGraph *graph, const guint8 *open, guint first,
                        guint end)
{
  HrScene *self = g_atomic_rc_box_new0 (HrScene);
  guint n_entries = hr_outline_get_n_entries (outline);
  HrSceneBox root = { first < end ? hr_outline_get_entry (outline, first)->parent : 0, HR_NONE,
                      .is_open = TRUE };

  self->pool = hr_pool_new ();
  self->outline = hr_outline_ref (outline);
  self->boxes = new_array (self->pool, sizeof (HrSceneBox));
  self->links = new_array (self->pool, sizeof (HrLink));
  self->entry_boxes = hr_pool_new0 (self->pool, guint, n_entries);
  for (guint i = 0; i < n_entries; i++)
    self->entry_boxes[i] = i == root.entry ? 0 : HR_NONE;
  g_array_append_val (self->boxes, root);
  add_boxes (self, graph, open, 0, first, end);
  hr_scene_find_links (self, graph);
  lay_out (self);
  return self;
}

HrScene *
hr_scene_new (HrOutline *outline, const HrGraph *graph, const guint8 *open)
{
  return hr_scene_new_for_range (outline, graph, open, 1, hr_outline_get_n_entries (outline));
}

HrScene *
hr_scene_ref (HrScene *self)
{
  return g_atomic_rc_box_acquire (self);
}

static void
clear (gpointer data)
{
  HrScene *self = data;

  hr_outline_unref (self->outline);
  hr_pool_free (self->pool);
}

void
hr_scene_unref (HrScene *self)
{
  g_atomic_rc_box_release_full (self, clear);
}

HrOutline *
hr_scene_get_outline (const HrScene *self)
{
  return self->outline;
}

const HrSceneBox *
hr_scene_get_boxes (const HrScene *self, guint *count)
{
  *count = self->boxes->len;
  return BOX (self, 0);
}

const HrLink *
hr_scene_get_links (const HrScene *self, guint *count)
{
  *count = self->links->len;
  return (const HrLink *) self->links->data;
}

const HrSceneBox *
hr_scene_get_box (const HrScene *self, guint box)
{
  return BOX (self, box);
}

guint
hr_scene_find_entry (const HrScene *self, guint entry)
{
  return entry != HR_NONE ? self->entry_boxes[entry] : HR_NONE;
}

guint
hr_scene_find_node (const HrScene *self, guint node)
{
  return hr_scene_find_entry (self, hr_outline_find_node (self->outline, node));
}

guint
hr_scene_pick_box (const HrScene *self, HrPoint point)
{
  HrRect spot = { point.x, point.y };
  guint found = 0;

  for (guint i = 1; i < BOX (self, found)->end;)
    if (hr_rect_intersects (&BOX (self, i)->rect, &spot))
      found = i++;
    else
      i = BOX (self, i)->end;
  return found;
}

static double
get_distance (const HrLink *link, HrPoint point)
{
  double least = G_MAXDOUBLE;

  for (guint i = 1; i < link->n_points; i++)
    {
      HrPoint a = link->points[i - 1], b = link->points[i];

      if (a.y == b.y)
        least = MIN (least, hypot (CLAMP (point.x, a.x, b.x) - point.x, a.y - point.y));
      for (int step = 0; step <= 32 && a.y != b.y; step++)
        {
          double t = step / 32.0;

          least = MIN (least, hypot (a.x + (b.x - a.x) * t * (1.5 - 1.5 * t + t * t) - point.x,
                                     a.y + (b.y - a.y) * t * t * (3 - 2 * t) - point.y));
        }
    }
  return least;
}

guint
hr_scene_pick_link (const HrScene *self, HrPoint point, double reach)
{
  HrRect spot = { point.x, point.y }, area = hr_rect_grow (&spot, reach);
  guint found = HR_NONE;

  for (guint i = 0; i < self->links->len; i++)
    {
      const HrLink *link = LINK (self, i);
      double distance;

      if (!hr_rect_intersects (&link->bounds, &area))
        continue;
      if (link->kind != HR_LINK_WIRE && hr_rect_intersects (&link->label, &spot))
        return i;
      distance = get_distance (link, point);
      if (distance < reach)
        {
          reach = distance;
          found = i;
        }
    }
  return found;
}
