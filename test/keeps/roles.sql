-- No dump of a database brings these along.
CREATE ROLE shop_owner LOGIN;
CREATE ROLE shop_app;
CREATE ROLE shop_relay;
CREATE ROLE shop_monitor;
CREATE ROLE shop_backup LOGIN;
CREATE ROLE shop_admin;
CREATE ROLE shop_revoked;
