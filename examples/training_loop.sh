#!/usr/bin/env bash
# Memory-aware GRPO, round after round: roll out with vLLM, evaluate, train an adapter, load it.
# Run it again to go on after an interruption. The defaults suit eight 80 GB GPUs, half of them serving.
#
#   examples/training_loop.sh MODEL nebius/SWE-rebench OUT
#
# MODEL has full weights, such as the result of `swemem train sft`. Any data set that `swemem bench` takes may stand
# for SWE-rebench, but never the benchmark that you report on. VLLM names vLLM, if it has an environment of its own.
set -euo pipefail

model=${1:?MODEL} dataset=${2:?DATASET} out=$(realpath -m "${3:?OUT}")
: "${ROUNDS:=10}" "${PROBLEMS:=64}" "${LORA_RANK:=16}" "${BENCH:=$(dirname "$0")/training_loop.yaml}"
: "${VLLM:=vllm}" "${PARSER:=hermes}" "${PORT:=8000}" "${SERVE_GPUS:=0,1,2,3}" "${TRAIN_GPUS:=4,5,6,7}"
url=http://127.0.0.1:$PORT/v1

count() { tr , '\n' <<<"$1" | wc -l; }
post() { curl --silent --show-error --fail-with-body --header 'Content-Type: application/json' --data "$2" "$url/$1"; }

# Loading adapters at run time lets any client name a path, so the server stays on loopback.
VLLM_ALLOW_RUNTIME_LORA_UPDATING=True CUDA_VISIBLE_DEVICES=$SERVE_GPUS "$VLLM" serve "$model" \
    --host 127.0.0.1 --port "$PORT" --served-model-name round-0 --dtype bfloat16 \
    --tensor-parallel-size "$(count "$SERVE_GPUS")" --max-model-len 40960 --generation-config vllm \
    --enable-auto-tool-choice --tool-call-parser "$PARSER" --enable-lora --max-lora-rank "$LORA_RANK" &
server=$!
trap 'kill $server' EXIT
until curl --silent --fail --output /dev/null "$url/models"; do kill -0 $server && sleep 2 || exit 1; done

policy=$model
for ((round = 1; round <= ROUNDS; round++)); do
    runs=$out/runs-$round trained=$out/round-$round

    # A rollout that faults keep ending is left out of its group. An outage of the server stops the loop.
    swemem bench "$BENCH" --out "$runs" --accept-faults --model "hosted_vllm/round-$((round - 1))" --api-base "$url" \
        --set "dataset=$dataset" --slice "$(((round - 1) * PROBLEMS)):$((round * PROBLEMS))"

    # An adapter needs about ten times the learning rate of full weights.
    CUDA_VISIBLE_DEVICES=$TRAIN_GPUS torchrun --standalone --nproc-per-node "$(count "$TRAIN_GPUS")" --no-python \
        swemem train grpo "$runs" --model "$policy" --out "$trained" --lora "$LORA_RANK" --resume \
        --set grpo.learning_rate=2e-5

    post load_lora_adapter "{\"lora_name\": \"round-$round\", \"lora_path\": \"$trained\"}"
    if ((round > 1)); then post unload_lora_adapter "{\"lora_name\": \"round-$((round - 1))\"}"; fi
    policy=$trained
done
