"""The IAM login of Amazon MSK."""

import os
import re
from collections.abc import Sequence
from typing import Any

from botocore.exceptions import BotoCoreError
from botocore.session import Session
from kafka.net.sasl import register_sasl_mechanism
from kafka.net.sasl.msk import AwsMskIamClient, SaslMechanismAwsMskIam

from ..errors import ServiceError

_REGION_OF_HOST = re.compile(r"\.kafka(?:-serverless)?\.([a-z0-9-]+)\.amazonaws\.com")


def use_iam(servers: Sequence[str]) -> None:
    """Find the credentials now, so that a lack of them is a clear error.

    kafka-python's own mechanism looks for them anew at each connection, and needs AWS_DEFAULT_REGION.
    """
    try:
        session = Session()
        credentials = session.get_credentials()
        usual_region = os.environ.get("AWS_REGION") or session.get_config_variable("region")
    except BotoCoreError as error:
        raise ServiceError(f"AWS_MSK_IAM cannot load the AWS credentials: {error}") from None
    if credentials is None:
        raise ServiceError(
            "AWS_MSK_IAM found no AWS credentials: give the service a role, or set AWS_PROFILE, "
            "or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
        )

    def region(host: str) -> Any:
        return named[1] if (named := _REGION_OF_HOST.search(host)) else usual_region

    if not all(map(region, servers)):
        raise ServiceError("AWS_MSK_IAM cannot tell the region from the brokers' names: set AWS_REGION")

    class Mechanism(SaslMechanismAwsMskIam):
        def auth_bytes(self) -> bytes:
            keys = credentials.get_frozen_credentials()  # renews those of a role
            signer = AwsMskIamClient(
                self.host, keys.access_key, keys.secret_key, region(self.host), keys.token
            )
            return signer.first_message()

    register_sasl_mechanism("AWS_MSK_IAM", Mechanism, overwrite=True)
