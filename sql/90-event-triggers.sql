
CREATE EVENT TRIGGER sift_follow_before_table ON ddl_command_start
  WHEN TAG IN ('ALTER TABLE', 'DROP TABLE', 'ALTER SCHEMA') EXECUTE FUNCTION sift.before_table_ddl();
CREATE EVENT TRIGGER sift_follow_before_type ON ddl_command_start
  WHEN TAG IN ('DROP TYPE', 'DROP DOMAIN', 'DROP COLLATION') EXECUTE FUNCTION sift.follow_ddl();
CREATE EVENT TRIGGER sift_follow_drop ON sql_drop EXECUTE FUNCTION sift.follow_ddl();
CREATE EVENT TRIGGER sift_follow_change ON ddl_command_end
  WHEN TAG IN ('ALTER TABLE', 'CREATE TABLE', 'CREATE TABLE AS', 'SELECT INTO', 'CREATE FOREIGN TABLE', 'IMPORT FOREIGN SCHEMA')
  EXECUTE FUNCTION sift.follow_ddl();
CREATE EVENT TRIGGER sift_follow_search ON ddl_command_end
  WHEN TAG IN ('ALTER TABLE') EXECUTE FUNCTION sift.follow_search();

-- Migrations often run with session_replication_role = replica.
ALTER EVENT TRIGGER sift_follow_before_table ENABLE ALWAYS;
ALTER EVENT TRIGGER sift_follow_before_type ENABLE ALWAYS;
ALTER EVENT TRIGGER sift_follow_drop ENABLE ALWAYS;
ALTER EVENT TRIGGER sift_follow_change ENABLE ALWAYS;
ALTER EVENT TRIGGER sift_follow_search ENABLE ALWAYS;
