/* GPUs to plan for, which need not be present. data/cards.json lists them. */
#pragma once

#include "engine/devices/hr-device-list.h"

/* Before a card's name, where it stands for a device. */
#define HR_CARD_PREFIX "card:"

typedef struct
{
  HrDeviceInfo device;
  char source[160]; /* the address of the maker's figures */
} HrCard;

/* An array of HrCard. */
GArray *hr_card_list (GError **error);
/* @name is a card's, in any case and with or without its hyphens, or else a size of memory. */
gboolean hr_card_find (const char *name, HrDeviceInfo *info, GError **error);

/* @device may be NULL. */
static inline gboolean
hr_device_is_card (const char *device)
{
  return device != NULL && g_str_has_prefix (device, HR_CARD_PREFIX);
}
