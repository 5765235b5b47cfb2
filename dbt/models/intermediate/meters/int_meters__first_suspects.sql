{{ suspects(ref('int_meters__readings')) }}
