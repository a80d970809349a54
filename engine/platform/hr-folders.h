/* Where Headroom's own files are. They are found from the running program, so a build folder works
 * without being installed, and an installed copy can be moved. */
#pragma once

#include <glib.h>

typedef enum
{
  HR_FOLDER_DATA, /* share/headroom, or the build's data */
  HR_FOLDER_SCHEMAS,
  HR_FOLDER_MODULES,
  HR_FOLDER_LOCALE,
} HrFolder;

/* The path of @name in @folder, or of @folder if @name is NULL. The file need not exist. */
char *hr_folder_dup_path (HrFolder folder, const char *name);

/* Takes the person's locale, and tells gettext where the translations are. */
void hr_use_translations (void);
