/*
 * extension.h
 *		Finding the extension's own objects.
 */
#ifndef ICE_EXTENSION_H
#define ICE_EXTENSION_H

/* InvalidOid if the extension is not there. */
extern Oid extension_schema(void);

#endif
