# `sums` fails unless the answer is 42. `timing` fails once in a change that holds the file `unlucky`.
sums= timing=
[ "$(cat answer)" = 42 ] || sums='<failure type="AssertionError" message="not 42">in unit.sh</failure>'
[ -e unlucky ] && [ "$KERNELGATE_ROUND" = 0 ] && timing='<failure message="too slow"/>'
cat > unit.xml <<END
<testsuite name="unit">
  <testcase classname="unit" name="sums" time="0.5">$sums</testcase>
  <testcase classname="unit" name="timing">$timing</testcase>
  <testcase classname="unit" name="on_a_card"><skipped/></testcase>
</testsuite>
END
[ -z "$sums$timing" ]
