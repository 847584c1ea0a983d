
-- From 0.1.0, once the numbered files have run.

-- A layout used to say in "boundTo" which database and table its numbers came from, or '' for this one.  Now a restore
-- renumbers it at once.  One that was restored and not refreshed since is renumbered here.
SELECT sift.put('sift.definitions', relation, jsonb_strip_nulls(definition || jsonb_build_object('layout',
    CASE WHEN layout ->> 'boundTo' = '' OR layout ->> 'boundTo' LIKE format('%s-%s-%%/%s', abs(system_identifier), d.oid, relation)
    THEN sift.followed_columns(relation, layout) ELSE sift.restored_layout(relation, layout) END))::text)
FROM sift.definitions, CAST(options AS jsonb) AS definition, jsonb_extract_path(definition, 'layout') AS layout,
  pg_control_system(), pg_database d
WHERE d.datname = current_database() AND layout IS NOT NULL;

-- Until a data directory is recorded, sync/files/data-dir.ts accepts only one that holds this folder.
SELECT sift.put('sift.data_directory', 1, nullif(current_setting('sift_script.folder'), ''));
