/* What there is to open: the bundled examples, the bundled lessons, and a person's own lessons. */
#pragma once

#include <glib.h>

typedef struct
{
  char *path;
  char *title, *summary; /* translated */
} HrExample;

/* The gallery's HrExample, in its order. */
GPtrArray *hr_shelf_list_examples (void);
/* The file need not exist. */
char *hr_example_dup_path (const char *name);

/* Paths, by name: the bundled ones, and then those in hr_shelf_dup_own_folder(). */
GPtrArray *hr_shelf_list_lessons (void);
/* With those of @own in the place of these. It may be NULL. */
GPtrArray *hr_shelf_list_lessons_with (const char *own);
char *hr_shelf_dup_own_folder (void);
/* The path of one of those, by its number from 1 or its name without the ending. Or NULL. */
char *hr_shelf_find_lesson (const char *name);
