/*
 * records.h
 *	  Small records that all backends share, and that outlast a restart.
 */
#ifndef SIFT_RECORDS_H
#define SIFT_RECORDS_H

#define SIFT_RECORD_BYTES 240

extern bool sift_load_record(uint32 key, void *record, size_t size);
extern void sift_save_record(uint32 key, const void *record, size_t size);

#endif							/* SIFT_RECORDS_H */
