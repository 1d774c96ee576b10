/*
 * version.h
 *		The release that files name as their writer.  EXTVERSION in the Makefile is the same.
 */
#ifndef ICE_VERSION_H
#define ICE_VERSION_H

#define ICEBERG_FDW_VERSION "0.1.0"

#endif
