# Tradeoff.java defines $points. For each panel it has four timeouts, the defaults, and YARN thrice.
set terminal svg size 860,740 font "sans-serif,13" background "white"
set multiplot layout 2,2 margins 0.09,0.97,0.17,0.93 spacing 0.11,0.15
set border 3 lc "#888888"
set tics nomirror textcolor "#333333"
set logscale x
set xrange [2:100]
set xtics (2, 5, 10, 20, 50)
set yrange [0:*]
set xlabel "Starved (tenant-hours)"
set ylabel "Lost (node-hours)"
array days = ["26", "19"]
array apps = ["job", "tenant"]
do for [panel = 0:3] {
  set title sprintf("From October %s, an app for each %s", days[panel / 2 + 1], apps[panel % 2 + 1])
  if (panel == 3) { set key at screen 0.5,0.08 center top vertical maxrows 2 samplen 1 width -5 } else { unset key }
  first = 8 * panel
  plot $points index first with linespoints pt 7 ps 0.5 lc "#cc79a7" title "Timeout 0 s", \
    "" index first + 1 with linespoints pt 7 ps 0.5 lc "#56b4e9" title "Timeout 15 s", \
    "" index first + 2 with linespoints pt 7 ps 0.5 lc "#0072b2" title "Timeout 60 s", \
    "" index first + 3 with linespoints pt 7 ps 0.5 lc "#009e73" title "Timeout 5 min", \
    "" index first + 4 with points pt 6 ps 1.5 lw 2 lc "black" title "Evenhand's defaults", \
    "" index first + 5 with points pt 5 lc "#d55e00" title "YARN, 60 s", \
    "" index first + 6 with points pt 9 ps 1.2 lc "#d55e00" title "YARN reserving, 60 s", \
    "" index first + 7 with points pt 4 lw 2 lc "#d55e00" title "YARN, 15 s"
}
unset multiplot
