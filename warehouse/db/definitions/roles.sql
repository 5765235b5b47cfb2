-- Return the name of the role for `purpose`. Its prefix is the database name, shortened if necessary so that
-- the result fits in an identifier. Roles belong to the cluster, so no definition names one literally: a dump
-- can then be restored under any database name, on any server.
create or replace function access.role_name(purpose text) returns text language sql stable parallel safe
return case
    when octet_length(current_database()) <= 30 then current_database()::text
    else
        left(regexp_replace(current_database(), '[^ -~]', '', 'g'), 21) || '_'
        || left(md5(current_database()), 8)
end || '_' || purpose;

-- Return the role for `purpose`, or null if it does not exist.
create or replace function access.role_id(purpose text) returns regrole language sql stable parallel safe
return to_regrole(quote_ident(access.role_name(purpose)));
