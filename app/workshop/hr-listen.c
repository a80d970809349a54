#include "app/workshop/hr-listen.h"

#include "engine/base/hr-error.h"
#include "engine/base/hr-file.h"

#define DAYS "365"

static gboolean
make_certificate (const char *host, const char *path, GError **error)
{
  g_autofree char *names =
      g_strconcat ("subjectAltName=", g_hostname_is_ip_address (host) ? "IP:" : "DNS:", host, NULL);
  const char *command[] = { "openssl",
                            "req",
                            "-x509",
                            "-newkey",
                            "ec",
                            "-pkeyopt",
                            "ec_paramgen_curve:prime256v1",
                            "-nodes",
                            "-days",
                            DAYS,
                            "-subj",
                            "/CN=Headroom workshop",
                            "-addext",
                            names,
                            "-addext",
                            "extendedKeyUsage=serverAuth",
                            "-keyout",
                            "-",
                            NULL };
  g_autofree char *text = NULL;
  int status;

  if (g_spawn_sync (NULL, (char **) command, NULL, G_SPAWN_SEARCH_PATH | G_SPAWN_STDERR_TO_DEV_NULL,
                    NULL, NULL, &text, NULL, &status, error) &&
      g_spawn_check_wait_status (status, error))
    return g_file_set_contents_full (path, text, -1, G_FILE_SET_CONTENTS_CONSISTENT, 0600, error);
  g_prefix_error_literal (error, _ ("Cannot make a certificate with openssl: "));
  return FALSE;
}

static gboolean
lasts_a_day (GTlsCertificate *certificate)
{
  g_autoptr (GDateTime) end = g_tls_certificate_get_not_valid_after (certificate),
                        now = g_date_time_new_now_utc ();

  return end != NULL && g_date_time_difference (end, now) > G_TIME_SPAN_DAY;
}

static GTlsCertificate *
load_own_certificate (const char *host, const char *folder, char **fingerprint, GError **error)
{
  g_autofree char *path = g_strdup_printf ("%s/%s.pem", folder, host);
  g_autoptr (GTlsCertificate) certificate = g_tls_certificate_new_from_file (path, NULL);
  g_autoptr (GByteArray) bytes = NULL;

  if (certificate == NULL || !lasts_a_day (certificate))
    {
      g_clear_object (&certificate);
      if (!make_certificate (host, path, error) ||
          (certificate = g_tls_certificate_new_from_file (path, error)) == NULL)
        return NULL;
    }
  g_object_get (certificate, "certificate", &bytes, NULL);
  *fingerprint = g_compute_checksum_for_data (G_CHECKSUM_SHA256, bytes->data, bytes->len);
  return g_steal_pointer (&certificate);
}

static GInetAddress *
find_address (const char *host, GError **error)
{
  g_autoptr (GResolver) resolver = g_resolver_get_default ();
  GList *found = g_resolver_lookup_by_name (resolver, host, NULL, error);
  g_autoptr (GInetAddress) address = found != NULL ? g_object_ref (found->data) : NULL;

  g_resolver_free_addresses (found);
  if (address == NULL || !g_inet_address_get_is_any (address))
    return g_steal_pointer (&address);
  hr_fail (error, HR_ERROR_INVALID,
           _ ("Give the address at which the learners reach this machine"));
  return NULL;
}

char *
hr_listen (SoupServer *server, const HrListenOptions *options, const char *folder,
           char **fingerprint, GError **error)
{
  const char *host = options->host != NULL ? options->host : "127.0.0.1";
  g_autoptr (GInetAddress) address = find_address (host, error);
  g_autoptr (GSocketAddress) place = NULL;
  g_autoptr (GTlsCertificate) certificate = NULL;
  g_autoslist (GUri) uris = NULL;

  if (address == NULL)
    return NULL;
  if (options->host != NULL)
    {
      certificate = options->certificate != NULL
                        ? g_tls_certificate_new_from_files (
                              options->certificate,
                              options->key != NULL ? options->key : options->certificate, error)
                        : load_own_certificate (host, folder, fingerprint, error);
      if (certificate == NULL)
        return NULL;
      soup_server_set_tls_certificate (server, certificate);
    }
  place = g_inet_socket_address_new (address, (guint16) options->port);
  if (!soup_server_listen (server, place, certificate != NULL ? SOUP_SERVER_LISTEN_HTTPS : 0,
                           error))
    return NULL;
  uris = soup_server_get_uris (server);
  return g_uri_join (G_URI_FLAGS_NONE, g_uri_get_scheme (uris->data), NULL, host,
                     g_uri_get_port (uris->data), "", NULL, NULL);
}
