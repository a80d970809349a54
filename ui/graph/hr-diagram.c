/* Region frames are laid over a finished scene, so that a new plan moves no card. */
#include "ui/graph/hr-diagram.h"

#include "engine/base/hr-error.h"

#include <math.h>

#define PADDING 7.0
#define NESTING_STEP 4.0
#define LABEL_HEIGHT 17.0
#define LABEL_MARGIN 10.0
#define LETTER_WIDTH 5.7
#define RECTANGLE_CORNERS 5 /* with the one that ends the path */
#define MAX_NOTCHES 48

/* A frame in the making. */
typedef struct
{
  HrRegionFrame frame;
  GArray *boxes;   /* guint, rising */
  GArray *members; /* HrRect: what the frame must hold */
  guint parent;    /* a draft, or HR_NONE */
  guint levels;    /* of frames inside it */
  guint last_loop;
  gboolean is_chain; /* each of its loops lies in the one before */
  gint64 n_chunks;
} Draft;

#define RECT(array, index) (&g_array_index (array, HrRect, index))

static int
compare_double (gconstpointer a, gconstpointer b)
{
  return (*(const double *) a > *(const double *) b) - (*(const double *) a < *(const double *) b);
}

static void
sort_unique (GArray *array, GCompareFunc compare)
{
  gsize size = g_array_get_element_size (array);
  guint kept = 0;

  g_array_sort (array, compare);
  for (guint i = 0; i < array->len; i++)
    if (kept == 0 || compare (array->data + (kept - 1) * size, array->data + i * size) != 0)
      memmove (array->data + kept++ * size, array->data + i * size, size);
  g_array_set_size (array, kept);
}

static GArray *
list_boxes (const HrDiagram *self, const HrStep *steps, const HrProgramLoop *loop)
{
  GArray *boxes = g_array_new (FALSE, FALSE, sizeof (guint));

  for (guint i = loop->first_step; i <= loop->last_step; i++)
    {
      guint box = steps[i].rebuilt ? HR_NONE : hr_scene_find_node (self->scene, steps[i].node);

      if (box != HR_NONE)
        g_array_append_val (boxes, box);
    }
  sort_unique (boxes, hr_compare_ids);
  return boxes;
}

static GArray *
list_drafts (const HrDiagram *self)
{
  const HrProgram *program = hr_snapshot_get_program (self->figures->snapshot);
  guint n_loops, n_steps;
  const HrProgramLoop *loops = hr_program_get_loops (program, &n_loops);
  const HrStep *steps = hr_program_get_steps (program, &n_steps);
  GArray *drafts = g_array_new (FALSE, FALSE, sizeof (Draft));
  g_autofree guint *loop_drafts = g_new0 (guint, n_loops + 1); /* from 1 */
  g_autoptr (GHashTable) known =
      g_hash_table_new_full (g_bytes_hash, g_bytes_equal, (GDestroyNotify) g_bytes_unref, NULL);

  for (guint i = 0; i < n_loops; i++)
    {
      g_autoptr (GArray) boxes = list_boxes (self, steps, &loops[i]);
      g_autoptr (GBytes) key = g_bytes_new (boxes->data, boxes->len * sizeof (guint));
      Draft *draft;

      if (boxes->len == 0)
        continue;
      if (!g_hash_table_contains (known, key))
        {
          Draft fresh = { .boxes = g_array_ref (boxes),
                          .parent = HR_NONE,
                          .last_loop = loops[i].parent,
                          .is_chain = TRUE,
                          .n_chunks = 1 };

          if (loops[i].parent != HR_NONE)
            fresh.parent = loop_drafts[loops[i].parent] - 1;
          fresh.frame.regions = g_array_new (FALSE, FALSE, sizeof (guint));
          fresh.members = g_array_new (FALSE, FALSE, sizeof (HrRect));
          g_array_append_val (drafts, fresh);
          g_hash_table_insert (known, g_bytes_ref (key), GUINT_TO_POINTER (drafts->len));
        }
      loop_drafts[i] = GPOINTER_TO_UINT (g_hash_table_lookup (known, key));
      draft = &g_array_index (drafts, Draft, loop_drafts[i] - 1);
      draft->is_chain &= loops[i].parent == draft->last_loop;
      draft->last_loop = i;
      if (draft->is_chain)
        draft->n_chunks = MIN (draft->n_chunks * (double) loops[i].n_chunks, 1e18);
      g_array_append_val (draft->frame.regions, loops[i].region);
    }
  return drafts;
}

static gboolean
holds_point (const GArray *rects, double x, double y)
{
  for (guint i = 0; i < rects->len; i++)
    if (hr_rect_intersects (RECT (rects, i), &(HrRect){ x, y }))
      return TRUE;
  return FALSE;
}

static gboolean
touches_any (const GArray *rects, const HrRect *rect)
{
  for (guint i = 0; i < rects->len; i++)
    if (hr_rect_intersects (RECT (rects, i), rect))
      return TRUE;
  return FALSE;
}

/* The room around a card that is not in the loop, opened to the top or the bottom if it can be. */
static HrRect
cut_notch (const HrRect *bounds, const GArray *members, const HrRect *card)
{
  HrRect notch = { card->x - 60, card->y - 16, card->width + 120, card->height + 32 };
  HrRect above = { card->x, bounds->y, card->width, card->y - bounds->y };
  HrRect below = { card->x, card->y, card->width, bounds->y + bounds->height - card->y };
  gboolean opens_up = !touches_any (members, &above), opens_down = !touches_any (members, &below);

  if (opens_up && (!opens_down || above.height + card->height < below.height))
    return hr_rect_unite (&notch, &above);
  return opens_down ? hr_rect_unite (&notch, &below) : notch;
}

/* The lines that the rectangles' sides lie on, across or down. */
static GArray *
list_lines (const HrRect *bounds, const GArray *members, const GArray *notches, gboolean across)
{
  GArray *lines = g_array_new (FALSE, FALSE, sizeof (double));
  double low = across ? bounds->x : bounds->y,
         high = low + (across ? bounds->width : bounds->height);

  g_array_append_vals (lines, (double[]){ low, high }, 2);
  for (guint i = 0; i < notches->len + members->len; i++)
    {
      const HrRect *rect = i < notches->len ? RECT (notches, i) : RECT (members, i - notches->len);
      double start = across ? rect->x : rect->y,
             end = start + (across ? rect->width : rect->height);

      if (touches_any (notches, rect))
        g_array_append_vals (lines, (double[]){ CLAMP (start, low, high), CLAMP (end, low, high) },
                             2);
    }
  sort_unique (lines, compare_double);
  return lines;
}

/* Walks clockwise around the cells of a grid that lie in a member, or in no notch. */
static GArray *
trace (const HrRect *bounds, const GArray *members, const GArray *notches)
{
  g_autoptr (GArray) across = list_lines (bounds, members, notches, TRUE);
  g_autoptr (GArray) down = list_lines (bounds, members, notches, FALSE);
  const double *xs = (double *) across->data, *ys = (double *) down->data;
  int width = (int) across->len, n_points = width * (int) down->len;
  const int moves[4] = { 1, width, -1, -width }, starts[4] = { 0, 1, width + 1, width };
  g_autofree guint8 *ways = g_new0 (guint8, n_points); /* bit i: a side leaves by move i */
  GArray *corners = g_array_new (FALSE, FALSE, sizeof (HrPoint));

  for (int cell = 0; cell < n_points - width; cell++)
    {
      int column = cell % width, row = cell / width;
      double x = column + 1 < width ? (xs[column] + xs[column + 1]) / 2 : NAN,
             y = (ys[row] + ys[row + 1]) / 2;

      if (isnan (x) || (holds_point (notches, x, y) && !holds_point (members, x, y)))
        continue;
      /* A side that two cells share cancels out. */
      for (int side = 0; side < 4; side++)
        {
          int from = cell + starts[side], to = from + moves[side], back = 1 << (side + 2) % 4;

          if (ways[to] & back)
            ways[to] &= ~back;
          else
            ways[from] |= 1 << side;
        }
    }
  for (int start = 0; start < n_points; start++)
    for (int at = start, heading = -1; ways[at] != 0;)
      {
        int way = g_bit_nth_lsf (ways[at], -1);

        if (way != heading)
          g_array_append_vals (corners, &(HrPoint){ xs[at % width], ys[at / width] }, 1);
        ways[at] &= ~(1 << way);
        at += moves[heading = way];
        if (ways[at] == 0)
          g_array_append_vals (corners, &(HrPoint){ NAN, 0 }, 1);
      }
  return corners;
}

static gboolean
has_box (const Draft *draft, guint box)
{
  return g_array_binary_search (draft->boxes, &box, hr_compare_ids, NULL);
}

/* The cards and stubs that are not in the loop and touch @area. */
static GArray *
list_strangers (const HrDiagram *self, const Draft *draft, const GPtrArray *stubs,
                const HrRect *area)
{
  GArray *rects = g_array_new (FALSE, FALSE, sizeof (HrRect));
  guint count;
  const HrSceneBox *boxes = hr_scene_get_boxes (self->scene, &count);

  for (guint i = 1; i < count;)
    {
      gboolean touches = hr_rect_intersects (&boxes[i].rect, area);

      if (touches && !boxes[i].is_open && !has_box (draft, i))
        g_array_append_val (rects, boxes[i].rect);
      i = touches ? i + 1 : boxes[i].end;
    }
  for (guint i = 0; i < stubs->len; i++)
    {
      const HrLink *stub = stubs->pdata[i];

      if (hr_rect_intersects (&stub->label, area) &&
          !has_box (draft, stub->kind == HR_LINK_INCOMING ? stub->to : stub->from))
        g_array_append_val (rects, stub->label);
    }
  return rects;
}

/* The outermost open group around the card at @place that is all in the loop, or else that card. */
static guint
find_whole (const HrDiagram *self, const Draft *draft, guint place)
{
  const guint *cards = (const guint *) draft->boxes->data;
  guint whole = cards[place], n_ops = 0;

  for (guint box = hr_scene_get_box (self->scene, whole)->parent;
       box != 0 &&
       hr_diagram_get_entry (self, box)->first == hr_diagram_get_entry (self, whole)->first;
       box = hr_scene_get_box (self->scene, box)->parent)
    {
      for (; place < draft->boxes->len && cards[place] < hr_scene_get_box (self->scene, box)->end;
           place++)
        n_ops += hr_diagram_get_entry (self, cards[place])->count;
      if (n_ops < hr_diagram_get_entry (self, box)->count)
        break;
      whole = box;
    }
  return whole;
}

static void
outline_frame (const HrDiagram *self, Draft *draft, const GPtrArray *stubs)
{
  GArray *members = draft->members;
  g_autoptr (GArray) notches = NULL;
  HrRect *bounds = &draft->frame.bounds;
  double padding = PADDING + NESTING_STEP * draft->levels;

  for (guint i = 0; i < draft->boxes->len;)
    {
      const HrSceneBox *whole = hr_scene_get_box (self->scene, find_whole (self, draft, i));
      HrRect rect = hr_rect_grow (&whole->rect, padding);

      g_array_append_val (members, rect);
      while (i < draft->boxes->len && g_array_index (draft->boxes, guint, i) < whole->end)
        i++;
    }
  for (guint i = 0; i < members->len; i++)
    *bounds = hr_rect_unite (i > 0 ? bounds : RECT (members, 0), RECT (members, i));
  /* A stub is taken in if its tensor is rebuilt there, or if the frame would cut through it. */
  for (guint i = 0; i < stubs->len; i++)
    {
      const HrLink *stub = stubs->pdata[i];
      HrRect rect = hr_rect_grow (&stub->label, padding);
      gboolean incoming = stub->kind == HR_LINK_INCOMING;

      if (has_box (draft, incoming ? stub->to : stub->from) &&
          (hr_rect_intersects (&stub->label, bounds) ||
           (incoming && draft->boxes->len > 1 &&
            hr_figures_is_rebuilt (self->figures, stub->tensors[0]))))
        {
          *bounds = hr_rect_unite (bounds, &rect);
          g_array_append_val (members, rect);
        }
    }
  notches = list_strangers (self, draft, stubs, bounds);
  g_array_set_size (notches, MIN (notches->len, MAX_NOTCHES));
  for (guint i = 0; i < notches->len; i++)
    *RECT (notches, i) = cut_notch (bounds, members, RECT (notches, i));
  draft->frame.corners = trace (bounds, members, notches);
}

static double
get_label_width (const char *label)
{
  return g_utf8_strlen (label, -1) * LETTER_WIDTH + 14;
}

/* "heads by 1 · seq by 256 · 192 chunks", or as much of it as the frame has room for. */
static char *
write_label (const HrDiagram *self, const Draft *draft)
{
  const GArray *regions = draft->frame.regions;
  g_autoptr (GString) label = g_string_new (NULL);
  g_autofree char *chunks =
      g_strdup_printf (g_dngettext (GETTEXT_PACKAGE, "%'ld chunk", "%'ld chunks", draft->n_chunks),
                       (long) draft->n_chunks);
  g_autofree char *full = NULL;

  if (!draft->is_chain)
    return g_strdup_printf (g_dngettext (GETTEXT_PACKAGE, "%u region", "%u regions", regions->len),
                            regions->len);
  for (guint i = 0; i < regions->len; i++)
    {
      g_autofree char *text =
          hr_snapshot_describe_region (self->figures->snapshot, g_array_index (regions, guint, i));

      g_string_append_printf (label, "%s%s", i > 0 ? " · " : "", text);
    }
  full = g_strdup_printf ("%s · %s", label->str, chunks);
  if (get_label_width (full) <= draft->frame.bounds.width)
    return g_steal_pointer (&full);
  return g_strdup (get_label_width (label->str) <= draft->frame.bounds.width ? label->str : chunks);
}

/* Moves a label below the title of any open group that it lies on, or could slide onto. */
static void
avoid_titles (const HrScene *scene, HrRegionFrame *frame)
{
  guint count;
  const HrSceneBox *boxes = hr_scene_get_boxes (scene, &count);
  HrRect *label = &frame->label_rect;

  for (guint i = 1; i < count;)
    {
      HrRect track = { label->x, label->y, MAX (frame->label_end - label->x, label->width),
                       label->height };
      gboolean touches = hr_rect_intersects (&boxes[i].rect, &track);

      if (touches && boxes[i].is_open && label->y + label->height > boxes[i].rect.y + 4)
        label->y = MAX (label->y, boxes[i].rect.y + HR_FRAME_HEADER - 2);
      i = touches ? i + 1 : boxes[i].end;
    }
}

/* On the longest of the outline's top sides; a nested frame's on a bottom side, out of the way.
 * @neighbour is the frame two levels out, whose label is on the same side, or NULL. */
static void
place_label (const HrScene *scene, HrRegionFrame *frame, const HrRegionFrame *neighbour)
{
  const HrPoint *corners = (const HrPoint *) frame->corners->data;
  gboolean on_top = frame->depth % 2 == 0;
  double width = get_label_width (frame->label), longest = 0;

  for (guint i = 0; i + 1 < frame->corners->len; i++)
    {
      double length = (corners[i + 1].x - corners[i].x) * (on_top ? 1 : -1);

      if (length > longest && longest < width + 16)
        {
          longest = length;
          frame->label_end = MAX (corners[i].x, corners[i + 1].x) - 8;
          frame->label_rect =
              (HrRect){ MIN (corners[i].x, corners[i + 1].x) + CLAMP ((length - width) / 2, 0, 8),
                        corners[i].y - LABEL_HEIGHT / 2 + (on_top ? -3 : 3), MIN (width, length),
                        LABEL_HEIGHT };
        }
    }
  avoid_titles (scene, frame);
  if (neighbour == NULL || fabs (neighbour->label_rect.y - frame->label_rect.y) >= LABEL_HEIGHT)
    return;
  frame->label_indent = neighbour->label_indent + neighbour->label_rect.width + 4;
  frame->label_rect = hr_region_frame_get_label (frame, neighbour->label_rect.x -
                                                            neighbour->label_indent - LABEL_MARGIN);
}

HrRect
hr_region_frame_get_label (const HrRegionFrame *self, double left)
{
  HrRect rect = self->label_rect;

  rect.x =
      MAX (rect.x, MIN (left + LABEL_MARGIN + self->label_indent, self->label_end - rect.width));
  return rect;
}

static void
clear_frame (gpointer data)
{
  HrRegionFrame *frame = data;

  g_array_unref (frame->regions);
  g_array_unref (frame->corners);
  g_free (frame->label);
}

static void
add_frames (HrDiagram *self)
{
  g_autoptr (GArray) array = list_drafts (self);
  g_autoptr (GPtrArray) stubs = g_ptr_array_new ();
  Draft *drafts = (Draft *) array->data;
  guint n_links;
  const HrLink *links = hr_scene_get_links (self->scene, &n_links);

  for (guint i = 0; i < n_links; i++)
    if (links[i].kind != HR_LINK_WIRE)
      g_ptr_array_add (stubs, (gpointer) &links[i]);
  /* Inner frames come later, and are outlined first. */
  for (guint i = array->len; i-- > 0;)
    {
      Draft *parent = drafts[i].parent != HR_NONE ? &drafts[drafts[i].parent] : NULL;
      HrRect around;

      outline_frame (self, &drafts[i], stubs);
      if (parent == NULL)
        continue;
      parent->levels = MAX (parent->levels, drafts[i].levels + 1);
      around = hr_rect_grow (&drafts[i].frame.bounds, NESTING_STEP);
      if (drafts[i].frame.corners->len == RECTANGLE_CORNERS)
        g_array_append_val (parent->members, around);
    }
  for (guint i = 0; i < array->len; i++)
    {
      HrRegionFrame *frame = &drafts[i].frame;

      frame->depth = drafts[i].parent != HR_NONE ? drafts[drafts[i].parent].frame.depth + 1 : 0;
      frame->label = write_label (self, &drafts[i]);
      place_label (self->scene, frame,
                   frame->depth >= 2 ? &drafts[drafts[drafts[i].parent].parent].frame : NULL);
      g_array_append_val (self->frames, *frame);
      g_array_unref (drafts[i].boxes);
      g_array_unref (drafts[i].members);
    }
}

HrDiagram *
hr_diagram_new (HrScene *scene, HrFigures *figures)
{
  HrDiagram *self = g_atomic_rc_box_new0 (HrDiagram);

  self->scene = hr_scene_ref (scene);
  self->figures = hr_figures_ref (figures);
  self->frames = g_array_new (FALSE, FALSE, sizeof (HrRegionFrame));
  g_array_set_clear_func (self->frames, clear_frame);
  add_frames (self);
  return self;
}

HrDiagram *
hr_diagram_ref (HrDiagram *self)
{
  return g_atomic_rc_box_acquire (self);
}

static void
clear (gpointer data)
{
  HrDiagram *self = data;

  hr_scene_unref (self->scene);
  hr_figures_unref (self->figures);
  g_array_unref (self->frames);
}

void
hr_diagram_unref (HrDiagram *self)
{
  g_atomic_rc_box_release_full (self, clear);
}

guint
hr_diagram_get_link_tensor (const HrDiagram *self, const HrLink *link)
{
  const HrProgram *program = self->figures->snapshot->baseline;
  guint largest = link->tensors[0];

  for (guint i = 1; i < link->n_tensors; i++)
    if (hr_program_get_tensor_bytes (program, link->tensors[i]) >
        hr_program_get_tensor_bytes (program, largest))
      largest = link->tensors[i];
  return largest;
}

const HrRegionFrame *
hr_diagram_pick_frame (const HrDiagram *self, HrPoint point, double left)
{
  for (guint i = self->frames->len; i-- > 0;)
    {
      const HrRegionFrame *frame = &g_array_index (self->frames, HrRegionFrame, i);
      HrRect label = hr_region_frame_get_label (frame, left);

      if (hr_rect_intersects (&label, &(HrRect){ point.x, point.y }))
        return frame;
    }
  return NULL;
}
