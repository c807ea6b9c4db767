import os
import tempfile

from hypothesis import HealthCheck, settings

# Set before litellm or a harness is imported: no download, no user's config, no long waits.
os.environ.update(
    LITELLM_LOCAL_MODEL_COST_MAP="True",
    LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS="True",
    MSWEA_GLOBAL_CONFIG_DIR=tempfile.mkdtemp(prefix="swemem-tests-"),
    MSWEA_SILENT_STARTUP="1",
    MSWEA_CONFIGURED="1",
    MSWEA_MODEL_RETRY_STOP_AFTER_ATTEMPT="1",
    SWE_AGENT_LOG_STREAM_LEVEL="ERROR",
    HF_HUB_DISABLE_TELEMETRY="1",
)

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
