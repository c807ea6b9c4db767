# Plain SFT, for the ablation against the curriculum: stage 1 alone, even if a judge is named.
stage2: null
