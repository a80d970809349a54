#include "ui/graph/hr-camera.h"

#define MARGIN 20.0
#define READABLE_ZOOM 0.9
#define READER_WIDTH 200.0 /* room for the op that reads the last of some cards */
#define LEGIBLE_ZOOM 0.7

HrRect
hr_camera_get_viewport (const HrCamera *self)
{
  double width = self->width / self->zoom, height = self->height / self->zoom;

  return (HrRect){ self->center.x - width / 2, self->center.y - height / 2, width, height };
}

double
hr_camera_get_fitting_zoom (const HrCamera *self, const HrRect *rect)
{
  return MIN (MAX (self->width - 2 * MARGIN, 1) / MAX (rect->width, 1),
              MAX (self->height - 2 * MARGIN, 1) / MAX (rect->height, 1));
}

/* How far to move a window so that it holds a stretch, or the start of one that is too long. */
static double
get_shift (double window_start, double window_length, double start, double length)
{
  return MIN (MAX (start + length - window_start - window_length, 0), start - window_start);
}

HrCamera
hr_camera_include (HrCamera self, const HrRect *rect)
{
  HrRect viewport = hr_camera_get_viewport (&self),
         wanted = hr_rect_grow (rect, MARGIN / self.zoom);

  self.center.x += get_shift (viewport.x, viewport.width, wanted.x, wanted.width);
  self.center.y += get_shift (viewport.y, viewport.height, wanted.y, wanted.height);
  return self;
}

HrCamera
hr_camera_frame (HrCamera self, const HrRect *rect)
{
  HrRect viewport = hr_camera_get_viewport (&self);
  double zoom = CLAMP (hr_camera_get_fitting_zoom (&self, rect), LEGIBLE_ZOOM,
                       MAX (self.zoom, READABLE_ZOOM));

  if (zoom != self.zoom || !hr_rect_intersects (rect, &viewport))
    self.center = hr_rect_get_center (rect);
  self.zoom = zoom;
  return hr_camera_include (self, rect);
}

/* The card, with the cards next to it that make at least half as much as the largest there. */
static HrRect
find_hot_spot (const HrDiagram *diagram, guint box, double reach)
{
  guint count;
  const HrSceneBox *boxes = hr_scene_get_boxes (diagram->scene, &count);
  guint parent = boxes[box].parent;
  HrRect spot = boxes[box].rect, near = hr_rect_grow (&spot, reach);

  for (guint i = parent + 1; i < boxes[parent].end; i = boxes[i].end)
    if (!boxes[i].is_open && hr_rect_intersects (&boxes[i].rect, &near) &&
        diagram->figures->entries[boxes[i].entry].largest.before >
            diagram->figures->entries[boxes[parent].entry].largest.before / 2)
      spot = hr_rect_unite (&spot, &boxes[i].rect);
  spot.width += READER_WIDTH;
  return spot;
}

HrCamera
hr_camera_frame_op (HrCamera self, const HrDiagram *diagram, guint node)
{
  guint box = hr_scene_find_node (diagram->scene, node);
  const HrRect *module =
      &hr_scene_get_box (diagram->scene,
                         box != HR_NONE ? hr_scene_get_box (diagram->scene, box)->parent : 0)
           ->rect;
  HrPoint middle = hr_rect_get_center (module);
  double slack_x, slack_y;
  HrRect spot;

  self.zoom = CLAMP (hr_camera_get_fitting_zoom (&self, module), READABLE_ZOOM, 1);
  self.center = middle;
  if (box == HR_NONE)
    return self;
  slack_x = MAX (module->width + 2 * MARGIN - self.width / self.zoom, 0) / 2;
  slack_y = MAX (module->height + 2 * MARGIN - self.height / self.zoom, 0) / 2;
  spot = find_hot_spot (diagram, box, self.width / self.zoom * 0.75);
  self.center = hr_rect_get_center (&spot);
  self.center.x = CLAMP (self.center.x, middle.x - slack_x, middle.x + slack_x);
  self.center.y = CLAMP (self.center.y, middle.y - slack_y, middle.y + slack_y);
  return hr_camera_include (hr_camera_include (self, &spot),
                            &hr_scene_get_box (diagram->scene, box)->rect);
}
