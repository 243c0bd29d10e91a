#!/usr/bin/env bash
# Makes everything under reports/, part by part. Each part resumes from the store and is packed as it
# ends, so it can be committed alone. All of them take about three hours on two cores.
#
#     reports/publish.sh                  # every part but held-out, which a method runs only once
#     reports/publish.sh curves site      # only these
set -euo pipefail
reports="$(cd "$(dirname "$0")" && pwd)"
PARTS=(core extended large survival papers losses starts curves tuned site)

# Status 1 is a failed run, which is published as such.
run() { mvbench "$@" || [ $? = 1 ]; }

fit() {
    case "$1" in
    held-out | core | extended)
        # The site's pictures are of saved embeddings.
        run compare --methods all --datasets "$1" --save-embeddings ;;
    large)
        run compare --methods autofuse,mscib,melmoe,mflvc,fastmice --datasets large ;;
    survival)
        run compare --methods all --datasets survival --clusters auto ;;
    papers)
        run reproduce melmoe --seeds 5 --no-baselines
        run reproduce mscib --seeds 5 --no-baselines ;;
    losses)
        run ablate --method melmoe --study losses --datasets handwritten-2v,3sources,bbc2012,cora
        run ablate --method mscib --study losses --datasets handwritten-2v,bdgp,mnist-usps ;;
    starts)
        for method in melmoe mscib demvc sdmvc; do
            run ablate --method "$method" --study starts \
                --datasets handwritten-2v,3sources,bbc2012,cora,mnist-usps,bdgp,msrc-v1
        done ;;
    curves)
        run compare --methods all --datasets handwritten-2v --missing 0.25,0.5 --unaligned 0.25,0.5 ;;
    tuned)
        run tune --methods cca,dgf,fastmice,multidmf,nemo,mflvc,scmvc,mvcan --trials 12 \
            --datasets 3sources,msrc-v1,prokaryotic,orl,bbcsport ;;
    *)
        echo "There is no part '$1'. Choose from: held-out ${PARTS[*]}" >&2
        exit 2 ;;
    esac
}

for part in "${@:-${PARTS[@]}}"; do
    if [ "$part" = site ]; then
        python "$reports/fidelity.py"
        mvbench report "$reports/results" mvbench-results --site "$reports/site" \
            --markdown "$reports/LEADERBOARD.md" --overwrite
        mvbench verify "$reports" --strict --rerun 25
    else
        fit "$part"
        mvbench pack mvbench-results --to "$reports/results"
    fi
done
