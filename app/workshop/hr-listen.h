#pragma once

#include <libsoup/soup.h>

typedef struct
{
  char *host; /* a name or an address of this machine; NULL for loopback, without TLS */
  int port;   /* 0 for any that is free */
  char *certificate, *key; /* PEM files, or NULL */
} HrListenOptions;

/* Gives the start of a link. Without a certificate, makes one in @folder, and sets @fingerprint. */
char *hr_listen (SoupServer *server, const HrListenOptions *options, const char *folder,
                 char **fingerprint, GError **error);
