"""The only words of a query that reach the server as they are. None names a relation, or a function with side effects.

Left out on purpose: whatever takes the text of a query, the name of an object or a file, reads a setting, waits, is
random, or exists to make a huge value.
"""

KEYWORDS = frozenset(
    """
    all and any array as asc asymmetric at between both breadth by case cast collate cross cube current current_date
    current_time current_timestamp cycle default depth desc distinct else end escape except exclude exists false fetch
    filter first following for from full group grouping groups having ilike in inner intersect is isnull join last
    lateral leading left like limit localtime localtimestamp materialized natural next no not notnull null nulls offset
    on only or order ordinality others outer over overlaps partition placing preceding range recursive right rollup row
    rows search select set sets similar some symmetric table then ties to trailing true unbounded union unknown using
    values when where window with within without zone
    """.split()  # noqa: SIM905
)
TYPES = frozenset(
    """
    bigint bit bool boolean bytea char character cidr date daterange dec decimal double float float4 float8 inet int
    int2 int4 int4range int8 int8range integer interval json jsonb jsonpath money numeric numrange precision real
    smallint text time timestamp timestamptz timetz tsquery tsrange tstzrange tsvector uuid varchar varying
    """.split()  # noqa: SIM905
)
FUNCTIONS = frozenset(
    """
    any_value array_agg avg bit_and bit_or bool_and bool_or corr count covar_pop covar_samp every json_agg
    json_object_agg jsonb_agg jsonb_object_agg max min mode percentile_cont percentile_disc regr_count regr_intercept
    regr_r2 regr_slope stddev stddev_pop stddev_samp string_agg sum var_pop var_samp variance

    cume_dist dense_rank first_value lag last_value lead nth_value ntile percent_rank rank row_number

    coalesce greatest least nullif num_nonnulls num_nulls

    abs acos asin atan atan2 cbrt ceil ceiling cos cot degrees div exp floor gcd lcm ln log log10 mod pi pow power
    radians round scale sign sin sqrt tan trim_scale trunc width_bucket

    ascii bit_length btrim char_length character_length chr concat concat_ws decode encode format initcap length lower
    lpad ltrim md5 octet_length overlay position regexp_count regexp_instr regexp_like regexp_match regexp_matches
    regexp_replace regexp_split_to_array regexp_split_to_table regexp_substr replace reverse rpad rtrim split_part
    starts_with string_to_array string_to_table strpos substr substring to_char to_hex to_number translate trim upper

    age date_bin date_part date_trunc extract isfinite justify_days justify_hours justify_interval make_date
    make_interval make_time make_timestamp make_timestamptz now timezone to_date to_timestamp

    array_append array_cat array_length array_lower array_position array_positions array_prepend array_remove
    array_replace array_to_string array_upper cardinality generate_series generate_subscripts isempty unnest

    json_array_elements json_array_elements_text json_array_length json_build_array json_build_object json_each
    json_each_text json_extract_path json_extract_path_text json_object_keys json_typeof jsonb_array_elements
    jsonb_array_elements_text jsonb_array_length jsonb_build_array jsonb_build_object jsonb_each jsonb_each_text
    jsonb_extract_path jsonb_extract_path_text jsonb_object_keys jsonb_path_exists jsonb_path_query
    jsonb_path_query_array jsonb_path_query_first jsonb_typeof

    host masklen phraseto_tsquery plainto_tsquery to_tsquery to_tsvector ts_rank websearch_to_tsquery
    """.split()  # noqa: SIM905
)
# Fields of dates, names of built-in functions' arguments and results, and collations.
NAMES = frozenset(
    """
    century day days decade dow doy epoch hour hours isodow isoyear microseconds millennium milliseconds mins minute
    minutes month months quarter second seconds secs timezone_hour timezone_minute week weeks year years
    key value C POSIX
    """.split()  # noqa: SIM905
) | {f"column{number}" for number in range(1, 21)}
VOCABULARY = KEYWORDS | TYPES | FUNCTIONS | NAMES
