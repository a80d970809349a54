/* The lesson's file. build-aux/extract_texts.py lists the keys whose texts are translated. */
#include "engine/base/hr-error.h"
#include "engine/lesson/hr-lesson.h"
#include "engine/lesson/hr-shelf.h"

#include <math.h>

#define MAX_FILE_BYTES (1 << 20)
#define MAX_STEPS 100
#define MAX_ITEMS 20 /* choices, hints or requirements */
#define DEFAULT_TOLERANCE 0.02

static const char *
translate (const char *text)
{
  return *text != '\0' ? g_dgettext (GETTEXT_PACKAGE, text) : text;
}

static gpointer
keep (HrPool *pool, gpointer block)
{
  return hr_pool_adopt (pool, block, g_free);
}

static GPtrArray *
new_list (HrPool *pool)
{
  return hr_pool_adopt (pool, g_ptr_array_new (), (GDestroyNotify) g_ptr_array_unref);
}

/* A list of texts, or a single one. They last as long as the JSON. */
static gboolean
read_texts (const HrJsonPlace *place, const char *key, guint most, GPtrArray *texts)
{
  json_t *value = hr_json_look_up (place, key);

  if (json_is_string (value))
    g_ptr_array_add (texts, (gpointer) translate (json_string_value (value)));
  else if (value != NULL && !json_is_array (value))
    return hr_json_refuse (place, key, value, _ ("%s must be text in quotes, not %s"));
  if (json_array_size (value) > most)
    return hr_json_refuse (place, key, value, _ ("%s has too many entries: %s"));
  for (gsize i = 0; i < json_array_size (value); i++)
    {
      json_t *item = json_array_get (value, i);
      g_autofree char *where = g_strdup_printf ("%s[%zu]", key, i);

      if (!json_is_string (item))
        return hr_json_refuse (place, where, item, _ ("%s must be text in quotes, not %s"));
      g_ptr_array_add (texts, (gpointer) translate (json_string_value (item)));
    }
  return TRUE;
}

static gboolean
read_prose (const HrJsonPlace *place, HrPool *pool, const char *key, gboolean required, char **text)
{
  g_autoptr (GPtrArray) paragraphs = g_ptr_array_new_null_terminated (1, NULL, TRUE);

  if (!read_texts (place, key, G_MAXUINT, paragraphs))
    return FALSE;
  if (paragraphs->len > 0)
    *text = keep (pool, g_strjoinv ("\n\n", (char **) paragraphs->pdata));
  return *text != NULL || !required || hr_json_refuse (place, key, NULL, NULL);
}

/* Leaves @number alone if the key is absent. */
static gboolean
read_number (const HrJsonPlace *place, const char *key, HrUnit unit, double *number)
{
  json_t *value = hr_json_look_up (place, key);
  guint64 bytes = 0;

  if (value == NULL)
    return TRUE;
  if (unit == HR_UNIT_BYTES)
    {
      gboolean is_size = hr_json_read_bytes (place, key, &bytes);

      *number = (double) bytes;
      return is_size;
    }
  *number = json_number_value (value);
  return (json_is_number (value) && *number >= 0) ||
         hr_json_refuse (place, key, value, _ ("%s must be a number, 0 or more, not %s"));
}

static HrLessonSetup *
read_setup (const HrJsonPlace *place, HrLesson *lesson, const char *key, json_t *base)
{
  g_autofree char *folder = g_path_get_dirname (lesson->path);

  return hr_lesson_setup_read (place, lesson->pool, folder, key, base);
}

static gboolean
read_reply (const HrJsonPlace *place, gpointer data)
{
  HrQuestion *question = data;
  HrReply self = { NAN };
  gint64 choice = 0;

  if (!hr_json_check_keys (place, "answer reply") ||
      !hr_json_read_text (place, "reply", TRUE, &self.text) ||
      !(question->choices->len > 0
            ? hr_json_read_integer (place, "answer", TRUE, 1, question->choices->len, &choice)
            : read_number (place, "answer", hr_quantity_get_unit (&question->quantity),
                           &self.answer)))
    return FALSE;
  self = (HrReply){ choice > 0 ? (double) choice - 1 : self.answer, translate (self.text) };
  g_array_append_val (question->replies, self);
  return !isnan (self.answer) || hr_json_refuse (place, "answer", NULL, NULL);
}

static gboolean
read_question (const HrJsonPlace *place, HrLesson *lesson, HrQuestion *self, json_t *start)
{
  static const char *const units[] = { "MiB", "GiB", "KiB", NULL };
  HrPool *pool = lesson->pool;
  gint64 answer = 0;
  guint unit;

  self->choices = new_list (pool);
  self->tolerance = DEFAULT_TOLERANCE;
  self->replies = hr_pool_new_array (pool, sizeof (HrReply));
  if (!read_prose (place, pool, "text", TRUE, &self->text) ||
      !read_texts (place, "choices", MAX_ITEMS, self->choices) ||
      !hr_json_read_choice (place, "unit", units, &unit) ||
      (self->setup = read_setup (place, lesson, "with", start)) == NULL)
    return FALSE;
  self->unit = units[unit];
  if (self->choices->len == 0)
    return hr_quantity_read (&self->quantity, place) &&
           read_number (place, "tolerance", HR_UNIT_RATIO, &self->tolerance) &&
           hr_json_read_objects (place, "mistakes", FALSE, read_reply, self) &&
           hr_json_check_keys (place, "text with measure of tolerance unit mistakes");
  if (!hr_json_read_integer (place, "answer", TRUE, 1, self->choices->len, &answer))
    return FALSE;
  self->right_choice = (guint) answer - 1;
  return hr_json_read_flag (place, "refused", &self->is_refused) &&
         hr_json_read_objects (place, "mistakes", FALSE, read_reply, self) &&
         hr_json_check_keys (place, "text with refused choices answer mistakes");
}

static gboolean
read_requirement (const HrJsonPlace *place, gpointer requirements)
{
  HrRequirement self = { .least = -INFINITY, .most = INFINITY };
  HrUnit unit;

  if (!hr_json_check_keys (place, "measure of at_least at_most") ||
      !hr_quantity_read (&self.quantity, place))
    return FALSE;
  unit = hr_quantity_get_unit (&self.quantity);
  if (unit == HR_UNIT_TRUTH)
    self.least = 1;
  else if (!read_number (place, "at_least", unit, &self.least) ||
           !read_number (place, "at_most", unit, &self.most))
    return FALSE;
  g_array_append_val ((GArray *) requirements, self);
  return isfinite (self.least) || isfinite (self.most) ||
         hr_json_refuse (place, "at_most", NULL, NULL);
}

static gboolean
read_goal (const HrJsonPlace *place, HrLesson *lesson, HrTask *self, json_t *start)
{
  static const char *const settings[] = { "outputs",   "views",    "in_place", "reordering",
                                          "precision", "training", "frozen",   "optimiser",
                                          "sharding",  "target",   "shapes",   "as_weights",
                                          NULL };
  HrPool *pool = lesson->pool;

  self->requirements = hr_pool_new_array (pool, sizeof (HrRequirement));
  self->may_change = new_list (pool);
  g_ptr_array_set_free_func (self->may_change, g_free);
  if (!hr_json_check_keys (place, "text require may_change solution") ||
      !read_prose (place, pool, "text", TRUE, &self->text) ||
      !hr_json_read_objects (place, "require", TRUE, read_requirement, self->requirements) ||
      !hr_json_read_names (place, "may_change", self->may_change))
    return FALSE;
  if (self->requirements->len == 0 || self->requirements->len > MAX_ITEMS)
    return hr_json_refuse (place, "require", hr_json_look_up (place, "require"),
                           _ ("%s cannot be %s"));
  for (guint i = 0; i < self->may_change->len; i++)
    {
      g_autoptr (json_t) name = json_string (self->may_change->pdata[i]);

      if (!g_strv_contains (settings, self->may_change->pdata[i]) &&
          !g_str_has_prefix (self->may_change->pdata[i], "dims."))
        return hr_json_refuse (place, "may_change", name, _ ("%s cannot be %s"));
    }
  if (hr_json_look_up (place, "solution") == NULL)
    return hr_json_refuse (place, "solution", NULL, NULL);
  self->solution = read_setup (place, lesson, "solution", start);
  return self->solution != NULL;
}

static gboolean
read_exercise (const HrJsonPlace *place, HrLesson *lesson, HrLessonStep *step, json_t *start)
{
  g_auto (HrJsonPlace) question = hr_json_place_enter (place, "question");
  g_auto (HrJsonPlace) goal = hr_json_place_enter (place, "goal");

  if (!hr_json_read_object (place, "question", &question.object) ||
      !hr_json_read_object (place, "goal", &goal.object))
    return FALSE;
  if (question.object != NULL && goal.object != NULL)
    return hr_fail (place->error, HR_ERROR_INVALID,
                    _ ("%sgoal cannot be in the same step as a question"), place->prefix);
  if (question.object != NULL)
    return read_question (&question, lesson,
                          step->question = hr_pool_new0 (lesson->pool, HrQuestion, 1), start);
  return goal.object == NULL ||
         read_goal (&goal, lesson, step->goal = hr_pool_new0 (lesson->pool, HrTask, 1), start);
}

/* Changes only what @place names. */
static gboolean
read_sight (const HrJsonPlace *place, HrSight *self)
{
  static const char *const pages[] = { "", "plan", "details", "alive", "step", "mesh", NULL };
  static const char *const views[] = { "", "overview", "graph", "chunks", "table", NULL };
  guint page, view;

  if (!hr_json_read_choice (place, "page", pages, &page) ||
      !hr_json_read_choice (place, "view", views, &view))
    return FALSE;
  self->page = page > 0 ? pages[page] : self->page;
  self->view = view > 0 ? views[view] : self->view;
  return hr_json_read_text (place, "select", FALSE, &self->selected);
}

static gboolean
read_sights (const HrJsonPlace *place, HrLessonStep *step)
{
  g_auto (HrJsonPlace) then = hr_json_place_enter (place, "then");

  if (!read_sight (place, &step->sight))
    return FALSE;
  step->later_sight = step->sight;
  return hr_json_read_object (place, "then", &then.object) &&
         hr_json_check_keys (&then, "view page select") && read_sight (&then, &step->later_sight) &&
         hr_json_read_flag (place, "hide_figures", &step->hides_figures);
}

static gboolean
read_key (const HrJsonPlace *place, HrLesson *lesson, HrLessonStep *step)
{
  g_autoptr (GString) written = g_string_new (NULL);

  hr_json_append (written, place->object, JSON_SORT_KEYS);
  step->key = keep (lesson->pool, g_compute_checksum_for_string (G_CHECKSUM_MD5, written->str, -1));
  step->former_keys = new_list (lesson->pool);
  g_ptr_array_set_free_func (step->former_keys, g_free);
  if (!hr_json_read_text (place, "id", FALSE, &step->key) ||
      !hr_json_read_names (place, "was", step->former_keys))
    return FALSE;
  for (guint i = 0; i < lesson->steps->len && hr_json_look_up (place, "id") != NULL; i++)
    if (!g_regex_match_simple ("^(?!(current|model)$)[a-z0-9-]+\\z", step->key, 0, 0) ||
        (hr_lesson_get_step (lesson, i) != step &&
         g_str_equal (hr_lesson_get_step (lesson, i)->key, step->key)))
      return hr_json_refuse (place, "id", hr_json_look_up (place, "id"), _ ("%s cannot be %s"));
  return TRUE;
}

static gboolean
read_step (const HrJsonPlace *place, gpointer data)
{
  HrLesson *self = data;
  HrPool *pool = self->pool;
  HrLessonStep *step = hr_pool_new0 (pool, HrLessonStep, 1);
  guint index = self->steps->len;
  json_t *start;

  g_ptr_array_add (self->steps, step);
  step->hints = new_list (pool);
  step->started_at = index == 0 || hr_json_look_up (place, "start") != NULL
                         ? index
                         : hr_lesson_get_step (self, index - 1)->started_at;
  start = json_object_get (
      json_array_get (json_object_get (self->source, "steps"), step->started_at), "start");
  start = json_is_object (start) ? start : NULL;
  return hr_json_check_keys (place, "id was title text start view page select then hide_figures "
                                    "question goal hints explanation") &&
         read_key (place, self, step) && read_prose (place, pool, "title", TRUE, &step->title) &&
         read_prose (place, pool, "text", FALSE, &step->text) &&
         (step->start = read_setup (place, self, "start", start)) != NULL &&
         read_sights (place, step) && read_exercise (place, self, step, start) &&
         read_texts (place, "hints", MAX_ITEMS, step->hints) &&
         read_prose (place, pool, "explanation", FALSE, &step->explanation);
}

static gboolean
read_model (HrLesson *self, const HrJsonPlace *root)
{
  g_auto (HrJsonPlace) model = hr_json_place_enter (root, "model");
  g_autofree char *folder = g_path_get_dirname (self->path);
  const char *example = NULL, *path = NULL;

  if (!hr_json_read_object (root, "model", &model.object) ||
      !hr_json_check_keys (&model, "example path own") ||
      !hr_json_read_flag (&model, "own", &self->takes_own_model) ||
      !hr_json_read_text (&model, "example", FALSE, &example) ||
      !hr_json_read_text (&model, "path", example == NULL, &path))
    return FALSE;
  self->model_path = keep (self->pool, path != NULL ? g_canonicalize_filename (path, folder)
                                                    : hr_example_dup_path (example));
  return path != NULL || g_file_test (self->model_path, G_FILE_TEST_EXISTS) ||
         hr_json_refuse (&model, "example", hr_json_look_up (&model, "example"),
                         _ ("%s must be one of the bundled examples, not %s"));
}

static gboolean
read_root (HrLesson *self, const HrJsonPlace *root)
{
  json_t *steps = hr_json_look_up (root, "steps");
  gint64 minutes = 0;

  if (g_strcmp0 (json_string_value (hr_json_look_up (root, "format")), HR_LESSON_FORMAT) != 0)
    return hr_fail (root->error, HR_ERROR_INVALID,
                    _ ("it is JSON, but not a lesson: its “format” is not “%s”"), HR_LESSON_FORMAT);
  if (!hr_json_check_version (root, HR_LESSON_VERSION) ||
      !hr_json_check_keys (root, "format version title summary minutes model steps") ||
      !read_prose (root, self->pool, "title", TRUE, &self->title) ||
      !read_prose (root, self->pool, "summary", FALSE, &self->summary) ||
      !hr_json_read_integer (root, "minutes", FALSE, 1, 10000, &minutes) ||
      !read_model (self, root))
    return FALSE;
  self->minutes = (guint) minutes;
  if (json_array_size (steps) > MAX_STEPS)
    return hr_json_refuse (root, "steps", steps, _ ("%s has too many entries: %s"));
  return hr_json_read_objects (root, "steps", TRUE, read_step, self) &&
         (self->steps->len > 0 || hr_json_refuse (root, "steps", steps, _ ("%s cannot be %s")));
}

static void
lesson_clear (gpointer data)
{
  HrLesson *self = data;

  hr_pool_free (self->pool);
  json_decref (self->source);
}

HrLesson *
hr_lesson_ref (HrLesson *self)
{
  return g_atomic_rc_box_acquire (self);
}

void
hr_lesson_unref (HrLesson *self)
{
  g_atomic_rc_box_release_full (self, lesson_clear);
}

gboolean
hr_lesson_sniff (const char *path)
{
  g_autoptr (GBytes) start =
      g_file_test (path, G_FILE_TEST_IS_REGULAR) ? hr_json_read_start (path, 1, NULL) : NULL;
  gsize size = 0;
  const char *text = start != NULL ? g_bytes_get_data (start, &size) : NULL;

  return g_str_has_suffix (path, HR_LESSON_SUFFIX) ||
         (size > 0 && g_strstr_len (text, (gssize) size, "\"" HR_LESSON_FORMAT "\"") != NULL);
}

HrLesson *
hr_lesson_read (const char *path, GError **error)
{
  g_autoptr (HrLesson) self = g_atomic_rc_box_new0 (HrLesson);
  g_autoptr (GBytes) bytes = hr_json_read_start (path, MAX_FILE_BYTES, error);
  g_autofree char *shown = g_filename_display_name (path);

  self->pool = hr_pool_new ();
  self->steps = new_list (self->pool);
  self->path = keep (self->pool, g_canonicalize_filename (path, NULL));
  self->name = keep (self->pool, g_filename_display_basename (path));
  if (g_str_has_suffix (self->name, HR_LESSON_SUFFIX))
    self->name[strlen (self->name) - strlen (HR_LESSON_SUFFIX)] = '\0';
  if (bytes != NULL && g_bytes_get_size (bytes) >= MAX_FILE_BYTES)
    hr_fail (error, HR_ERROR_LIMIT, _ ("it is far too large to be a lesson"));
  else if (bytes != NULL && (self->source = hr_json_parse (bytes, error)) != NULL &&
           read_root (self, &(HrJsonPlace){ self->source, "", error }))
    return g_steal_pointer (&self);
  g_prefix_error (error, _ ("Cannot read the lesson “%s”: "), shown);
  return NULL;
}
