#include "engine/platform/hr-pages.h"

#include <sys/mman.h>
#include <unistd.h>

#define HUGE_PAGE_BYTES ((gsize) 2 << 20)

gpointer
hr_pages_map (HrPages *self, gsize bytes)
{
  guint8 *start = mmap (NULL, bytes + HUGE_PAGE_BYTES, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  guint8 *aligned;

  if (start == MAP_FAILED)
    return NULL;
  *self = (HrPages){ start, bytes + HUGE_PAGE_BYTES };
  aligned = start + (-(guintptr) start & (HUGE_PAGE_BYTES - 1));
#ifdef MADV_HUGEPAGE
  /* Whole huge pages only, so that no more is resident than was asked for. */
  madvise (aligned, bytes - bytes % HUGE_PAGE_BYTES, MADV_HUGEPAGE);
#endif
  return aligned;
}

void
hr_pages_unmap (HrPages *self)
{
  munmap (self->start, self->bytes);
}

void
hr_pages_drop (guint8 *start, gsize bytes)
{
  gsize page = (gsize) sysconf (_SC_PAGESIZE), skipped = -(guintptr) start % page;

  if (bytes >= skipped + page)
    madvise (start + skipped, (bytes - skipped) / page * page, MADV_DONTNEED);
}
