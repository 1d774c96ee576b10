/*
 * path.h
 *		The paths of files, local and remote.  They are opaque: nothing in one is ever decoded.
 */
#ifndef ICE_PATH_H
#define ICE_PATH_H

/* One spelling for comparing: no `file:` or leading `./`, and `s3:` for `s3a:` and `s3n:`. */
extern const char *path_normalize(const char *path);

/* The length of the scheme in `scheme:/...`, or 0. */
extern size_t path_scheme_length(const char *path);

/* Whether it is an absolute path on this machine, in any spelling. */
extern bool path_is_local(const char *path);

/* Whether it has neither a scheme nor a leading slash. */
extern bool path_is_relative(const char *path);

/* `name` inside `folder`. */
extern char *path_join(const char *folder, const char *name);

/* What follows a path's last slash, and the path with another name there. */
extern const char *path_last_name(const char *path);
extern char *path_sibling(const char *path, const char *name);

/*
 * What follows `folder` in `path` (nothing, or a slash and more), or NULL if the path does not lie
 * there.  This compares text only; both are normalized.
 */
extern const char *path_below(const char *path, const char *folder);

/* Whether one of its parts is `.` or `..`. */
extern bool path_has_dots(const char *path);

/* A normalized local path without `..` and links, as far as it exists. */
extern char *path_resolve_local(const char *path);

#endif
