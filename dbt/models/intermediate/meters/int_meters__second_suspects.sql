{{ suspects(ref('int_meters__survivors')) }}
